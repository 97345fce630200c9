"""Example policies and the systemd unit, shipped as package data."""
