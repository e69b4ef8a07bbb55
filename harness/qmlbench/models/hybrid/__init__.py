"""A quantum layer between a classical encoder and head, and its classical counterpart."""
