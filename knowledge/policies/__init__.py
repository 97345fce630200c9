"""A policy, its sections, and the file that it is read from."""
