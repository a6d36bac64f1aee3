"""The objects of an account, and the privileges that roles have on them."""
