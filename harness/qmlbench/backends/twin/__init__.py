"""`twin:NAME`: a real device, simulated from its calibration."""
