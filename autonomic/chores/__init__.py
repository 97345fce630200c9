"""A topic's scheduled side jobs."""
