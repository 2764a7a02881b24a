"""Pictures, as Matplotlib figures."""
