"""Predict with the model that a trial stored."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from qmlbench.backends.registry import get_backend, has_own_noise
from qmlbench.data.preparation import Preparation
from qmlbench.errors import UnavailableError
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.mixture import MixtureClusterer
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.tasks.catalog import stored_method
from qmlbench.tasks.context import CLASSICAL_BACKEND
from qmlbench.tasks.protocol.method import Method, Setup
from qmlbench.tasks.protocol.model import Model, prediction_columns


def stored_predictions(
    suite: Any,
    record: TrialRecord,
    arrays: Mapping[str, Array],
    classes: tuple[str, ...],
    features: Array,
    *,
    layers: bool = False,
) -> dict[str, Array]:
    """Output columns, `prediction` first, from a trial that has the metric `has_model`."""
    if not suite.splits_rows:
        clusterer = KCentres() if "anchors" in arrays else MixtureClusterer()  # all others predict by anchors
        return {
            "prediction": clusterer.load_arrays(arrays).predict(
                Preparation.from_arrays(arrays).apply(features)
            )
        }
    method = stored_method(suite.with_network_of(record.dataset), record.method, is_own=record.is_own)
    assert isinstance(method, Method)
    device = record.conditions.device  # no prediction is ever sent to one
    backend = device.trained_on if device else record.backend
    setup = Setup(
        features=len(arrays["preparation_scale"]),
        classes=len(classes),
        seed=record.seed,
        backend=_available(backend) if method.runs_circuits else CLASSICAL_BACKEND,
        shots=suite.shots if method.runs_circuits else None,
        noise=(suite.noise or None) if method.runs_circuits else None,
        predicting=True,
        stored=arrays,
    )
    model = Model.from_arrays(arrays, method, record.metrics, setup)
    columns = prediction_columns(*model.predict(features), classes)
    return columns | _layer_columns(model, model.preparation.apply(features), classes) if layers else columns


def _layer_columns(model: Model, inputs: Array, classes: tuple[str, ...]) -> dict[str, Array]:
    columns = {f"input_{index}": column for index, column in enumerate(inputs.T)}
    layers = model.estimator.layers(inputs) if callable(getattr(model.estimator, "layers", None)) else {}
    suffixes = [f"_{name}" for name in classes] if len(classes) > 2 else [""]
    for (network, suffix), (layer, values) in product(enumerate(suffixes), layers.items()):
        if values.ndim == 2:
            columns[layer + suffix] = values[network]
        else:
            columns |= {f"{layer}{suffix}_{unit}": each for unit, each in enumerate(values[network].T)}
    return columns


def _available(backend: str) -> str:
    """A model that was trained on a GPU still predicts on a machine without one."""
    try:
        get_backend(backend)
    except UnavailableError:
        if has_own_noise(backend):  # without that noise, it would be another model
            raise
        return "native"
    return backend
