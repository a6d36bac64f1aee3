"""The parts of Data Metric Functions that need no catalog: system DMFs, schedules, expectations and anomalies."""
