"""Supervised methods, one to a file. The method `linear-all` is `METHOD` in `linear_all.py`."""
