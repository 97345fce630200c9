"""Engagement watch: polling posts for their reactions, and accounts for their new posts."""
