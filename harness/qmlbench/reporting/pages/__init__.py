"""The report: its sentences, tables and figures, and the pages and files that they are written to."""
