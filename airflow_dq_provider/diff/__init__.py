"""``diff``: what an edit of the files does to each assertion."""
