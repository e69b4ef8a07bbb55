"""The model of `models/variational/zoo/real_amplitudes.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("real-amplitudes", "variational: the ZZ map, then RY and CNOT, as in Qiskit")
