"""The strong classical rivals: gradient boosting, random forests and regularised linear models."""
