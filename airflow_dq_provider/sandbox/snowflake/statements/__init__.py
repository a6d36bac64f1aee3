"""The handlers of statements. Each takes the execution, and a reader placed after the statement's first keywords."""
