"""The model of `models/variational/zoo/iqp_variational.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("iqp-variational", "variational: the IQP embedding, then Rot and CZ")
