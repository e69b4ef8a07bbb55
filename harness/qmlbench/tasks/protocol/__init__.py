"""The one protocol that prepares, searches, calibrates, selects, tests and stores every supervised method."""
