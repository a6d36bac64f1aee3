"""Reads what the DMFs have measured, and decides whether each result is still current."""
