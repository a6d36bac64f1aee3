"""Says where the rows behind a failure gather, when the assertion last passed, and what fails upstream.

``questions.py`` turns a failed result into numbers for each row, and ``cells.py`` sums those for each value of each
column. ``concentration.py`` and ``movement.py`` choose segments from the sums. ``search.py`` runs the two scans.
"""
