"""The model of `models/variational/zoo/re_uploading.py`."""

from qmlbench.tasks.protocol.variational_search import variational_method

METHOD = variational_method(
    "re-uploading", "variational: weighted features are uploaded again in every layer"
)
