"""Which simulator is right, and which is fastest."""
