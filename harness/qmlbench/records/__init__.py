"""The schema of trials and runs, and their storage."""
