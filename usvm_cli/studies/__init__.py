"""What `tune`, `compare`, `evaluate`, `inspect` and `dual-check` compute about models."""
