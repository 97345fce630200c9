"""What the loop knows: records, policies, the store and the graph."""
