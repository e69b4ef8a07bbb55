"""The circuit description, feature maps and conversions."""
