"""The model of `models/variational/zoo/separable_variational.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("separable-variational", "variational: a qubit for each feature, none entangled")
