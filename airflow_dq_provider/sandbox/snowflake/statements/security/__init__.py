"""The statements about roles and privileges."""
