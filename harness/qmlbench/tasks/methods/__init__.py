"""The catalogue's methods. A file has one `METHOD`, or the `LISTINGS` of a family that reads suite keys."""
