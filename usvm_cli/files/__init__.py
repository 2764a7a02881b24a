"""Reading and writing files: data, settings, models and predictions.

The packages that train and evaluate models work on values in memory, and never see a path.
"""
