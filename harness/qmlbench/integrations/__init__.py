"""Models that were written for other libraries, made ready for the one protocol."""
