"""Models from PyTorch and Qiskit train on a device's twin, and are then tested on the device."""

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA
from torch import nn

import qmlbench as qb

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"]).eval("y = a > b")
SUITE = 'task = "kernel"\nmethods = ["linear-all"]\nrepeats = 1\nbudget.candidates = 1\n'


@qml.qnode(qml.device("default.qubit", 2))
def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, range(2))
    qml.BasicEntanglerLayers(weights, range(2))
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


def our_layer():
    return nn.Sequential(qb.TorchLayer(circuit, {"weights": (1, 2)}))


def their_layer():
    return nn.Sequential(qml.qnn.TorchLayer(circuit, {"weights": (1, 2)}))


def vqc():
    return VQC(feature_map=zz_feature_map(2), ansatz=real_amplitudes(2, reps=1), optimizer=COBYLA(maxiter=6))


@pytest.mark.parametrize("model", [our_layer, their_layer, vqc])
def test_a_model_trains_on_the_twin_and_is_tested_on_the_device(workdir, model):
    (workdir / "study.toml").write_text(SUITE + ("" if model is vqc else "max_steps = 3"))
    device = {"backends": "ibm:fake_manila", "shots": 50, "max_qpu_seconds": 10}
    run = qb.run("study.toml", data=TABLE, label="y", quantum=model, workers=0, report=False, **device)
    assert not run.failures
    seen = {record.backend: record.conditions for record in run.records if record.method == model.__name__}
    twin, sent = seen["twin:manila"], seen["ibm:fake_manila"].device
    assert (twin.backends, twin.shots, twin.route.device) == (("twin:manila",), (50,), "manila")
    assert (sent.circuits, sent.shots) == (twin.testing.circuits, twin.testing.shots)
