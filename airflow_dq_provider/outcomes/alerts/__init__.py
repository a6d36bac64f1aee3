"""Tells the routes of ``dq.yml`` what has started failing, and what has recovered."""
