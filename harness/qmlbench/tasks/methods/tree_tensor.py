"""The model of `models/variational/zoo/tree_tensor.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("tree-tensor", "variational: the row as amplitudes, then a tree of RY and CNOT")
