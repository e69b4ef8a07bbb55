"""The model of `models/variational/zoo/circuit_centric.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method(
    "circuit-centric", "variational: copies of the row as amplitudes, then Rot and CNOT"
)
