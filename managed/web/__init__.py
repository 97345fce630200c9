"""The open web: fetching a page safely and politely, and reading what it says."""
