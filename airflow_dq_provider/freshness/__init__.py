"""Checks whether a table has changed recently enough."""
