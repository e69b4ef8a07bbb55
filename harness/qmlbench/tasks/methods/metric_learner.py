"""The model of `models/variational/zoo/metric_learner.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("metric-learner", "variational: an embedding trained to keep the classes apart")
