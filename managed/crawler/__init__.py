"""A focused crawler that keeps what it has read in a tree of clusters (Kartashov)."""
