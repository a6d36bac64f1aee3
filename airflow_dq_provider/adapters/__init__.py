"""One adapter for each platform: how to connect, run and cancel a statement, describe tables and spell SQL.

Nothing outside this package asks which platform it has. ``base.py`` says what a new adapter must provide.
"""
