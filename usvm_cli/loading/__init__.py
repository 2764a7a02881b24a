"""From the files that a user names to rows that are checked and ready for a model."""
