"""One function for each command. The command line, the operators and the Python API all call these.

Each takes a ``Session``, which is the only place that opens a run. Only ``public.py`` and ``runs.py`` are public, by
the names that the top-level package gives them.
"""
