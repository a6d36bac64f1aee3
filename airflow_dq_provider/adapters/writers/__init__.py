"""Writes the two outputs of a quarantine. These are the only statements with which an adapter stores users' rows."""
