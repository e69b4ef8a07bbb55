"""Devices that return only counts, and the journal through which they are paid."""
