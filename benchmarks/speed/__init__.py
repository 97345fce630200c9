"""How fast each feature is, through the interface that users call. See docs/speed.md."""
