"""Reads and validates the YAML files, and turns them into assertions and settings."""
