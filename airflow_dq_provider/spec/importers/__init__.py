"""Translates checks that were written for other tools into entries of our own language.

Each format is a package whose ``read(path, context)`` yields a ``Check`` or a ``Problem`` for everything in the files.
If those tell which tables are made from which, it yields each such ``MadeFrom`` too. ``registry.py`` lists them.
"""
