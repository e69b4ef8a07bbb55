"""The clustering task: QC-PCA and the other quantum clustering methods against classical ones."""
