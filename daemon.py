"""Wires the phases round the store."""
