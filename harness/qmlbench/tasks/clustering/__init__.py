"""The clustering task: QC-PCA against K-Means and the other quantum clustering methods."""
