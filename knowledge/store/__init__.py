"""The database, its schema, and what is read from and written to each of its tables."""
