"""The review page. To add a view, see `views`."""
