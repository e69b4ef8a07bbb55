"""The model of `models/variational/zoo/dressed.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("dressed", "variational: RY and CNOT between two trained linear layers")
