"""Noise on `native`: a density matrix as the real vector of its 4**qubits Pauli expectations."""
