"""Translates checks that were written for other tools into entries of our own language.

Each format is a package whose ``read(path, context)`` yields a ``Check`` or a ``Problem`` for everything in the files.
"""
