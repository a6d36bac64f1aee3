"""Records results in history and reports them to DataHub."""
