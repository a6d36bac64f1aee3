"""From assertions to Data Metric Functions, their expectations and their DDL. Nothing here connects."""
