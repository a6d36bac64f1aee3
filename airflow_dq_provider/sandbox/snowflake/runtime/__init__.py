"""The state of a running account: its sessions, statements, history and DMF results."""
