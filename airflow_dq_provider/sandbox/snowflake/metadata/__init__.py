"""The system views and table functions that describe the account."""
