"""Reads which DMFs are attached, plans the changes that the files ask for, and applies them."""
