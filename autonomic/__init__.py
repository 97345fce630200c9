"""The manager: Monitor, Analyze, Plan, Execute, and the loop that joins them."""
