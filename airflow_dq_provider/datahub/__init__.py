"""A client for DataHub's HTTP API, and the conversion of our assertions and results to DataHub's aspects."""
