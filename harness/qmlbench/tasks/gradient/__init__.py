"""What gradients of a hybrid network cost, how right they are, and what training with them gives."""
