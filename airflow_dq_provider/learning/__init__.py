"""Learns bounds for a metric, and an age limit for a table, from their history. Only ``series_file`` does I/O."""
