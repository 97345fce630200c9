"""What Plan decides: which clauses to try and keep, and what to read with how much."""
