"""Questions about models: what `tune`, `compare` and `dual-check` compute."""
