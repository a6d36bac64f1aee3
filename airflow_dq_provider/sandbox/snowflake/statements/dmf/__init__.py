"""The statements that define DMFs and attach them to tables."""
