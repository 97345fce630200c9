"""What Analyze works out: the evidence on clauses and posts, threats, and its own quality."""
