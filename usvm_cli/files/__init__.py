"""LIBSVM text, YAML and JSON. Nothing that the commands call beyond this package sees a path."""
