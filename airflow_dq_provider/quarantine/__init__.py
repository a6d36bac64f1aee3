"""Splits a table into the rows that meet its row conditions and the rows that do not."""
