"""Data, settings and models in files. Nothing that the commands call beyond it sees a path."""
