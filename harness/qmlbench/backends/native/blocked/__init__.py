"""One wide state at a time, in blocks that fit the cache, with some of its qubits in the vector lanes."""
