"""The `mps` backend: matrix product states, for shallow circuits on many qubits."""
