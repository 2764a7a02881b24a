"""Questions about models: what the commands beyond `train` and `predict` compute."""
