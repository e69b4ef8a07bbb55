"""One protocol per task: what its trials are and how each is scored."""
