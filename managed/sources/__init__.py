"""Places where posts can be searched, behind the interface in `base`."""
