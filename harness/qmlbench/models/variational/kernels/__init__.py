"""The compiled parts of training: the chain rule, Adam, and a loop that joins them to `native`."""
