"""The model of `models/variational/zoo/qcnn.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method("qcnn", "variational: convolution and pooling with shared weights")
