"""QC-PCA and its rivals."""
