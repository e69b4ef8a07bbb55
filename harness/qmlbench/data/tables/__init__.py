"""Users' tables: files and DataFrames, as people save them."""
