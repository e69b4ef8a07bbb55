"""Models that format 1 stored, under the names that today's estimators load."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from qmlbench.circuits.qasm_upgrade import inputs_in_name_order
from qmlbench.data.preparation import Preparation
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord


def upgraded_suite(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 gave the features to an OpenQASM program's inputs in the order of their names."""
    suite = deepcopy(dict(stored))
    for method in suite["methods"] if suite["task"] == "kernel" else ():
        if ";" in (method["feature_map"] or ""):
            method["feature_map"] = inputs_in_name_order(method["feature_map"])
    return suite


def upgraded_arrays(
    task: str, record: TrialRecord, arrays: Mapping[str, Array], classes: int
) -> dict[str, Array]:
    features, inverse_temperature = len(arrays["preparation_scale"]), 1.0
    if task == "kernel":
        own = {name: arrays[name] for name in ("anchors", "weights", "intercepts")}
        inverse_temperature = arrays["sharpness"].item()
    elif task == "gradient" and record.method == "logistic":
        table = arrays["parameters"]  # a row of coefficients and an intercept for each output
        own = {"weights": table[:, :-1].T, "offsets": table[:, -1], "features": np.array(features)}
    elif task == "gradient":
        unscaled = Preparation.fit(np.zeros((1, features)), scaling="none")
        own = {"parameters": arrays["parameters"], "seed": np.array(record.seed), **unscaled.to_arrays()}
    elif task == "annealing":
        own = {name: arrays[name] for name in ("target_centre", "target_unit")}
        own |= {"points_": arrays["points"][None], "n_features_in_": np.array(features)}
        own |= {"classes_": np.arange(classes)} if classes else {}
    else:
        return dict(arrays)
    own["classes"] = np.arange(classes)
    renamed = {f"model_{name}": array for name, array in own.items()}
    return {**arrays, **renamed, "inverse_temperature": np.array(inverse_temperature)}
