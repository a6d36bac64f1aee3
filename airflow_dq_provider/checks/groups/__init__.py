"""``group_by`` and ``per``: one statement measures each group or period of a table, and each is judged alone."""
