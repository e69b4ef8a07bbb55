"""qiskit-machine-learning's models on our backends, against the library's own exact fits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qmlbench as qb
from qmlbench.backends.device import Demand, imposing
from qmlbench.backends.ledger import Ledger
from qmlbench.errors import UnavailableError
from qmlbench.integrations.adapt import as_estimator
from qmlbench.integrations.identity import model_sha256
from qmlbench.integrations.recipe import Recipe

pytest.importorskip("qiskit_machine_learning")
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.primitives import BackendSamplerV2, StatevectorEstimator, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning import algorithms, kernels
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.gradients import SPSASamplerGradient
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.optimizers import COBYLA, L_BFGS_B
from qiskit_machine_learning.primitives import QMLSampler
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from qiskit_machine_learning.utils import algorithm_globals

X = np.random.default_rng(0).uniform(0.1, 1, (9, 2))
TWO, THREE, NUMBERS = 1 * (X[:, 0] > X[:, 1]), np.arange(9) % 3, np.sin(X[:, 0] - X[:, 1])
MAP, ANSATZ = zz_feature_map(2, reps=1), real_amplitudes(2, reps=1)
PARTS = {"circuit": MAP.compose(ANSATZ), "input_params": MAP.parameters, "weight_params": ANSATZ.parameters}
SUM = SparsePauliOp(["XZ", "IY", "ZI", "II"], [0.5, 0.2, -0.3, 0.1])


def training(optimiser=L_BFGS_B):
    steps = 2 if optimiser is L_BFGS_B else 8
    return {"optimizer": optimiser(maxiter=steps), "initial_point": np.array([0.3, -0.8, 1.1, 0.5])}


def vqc(**options):
    return algorithms.VQC(feature_map=MAP, ansatz=ANSATZ, **training() | options)


def qsvc(**options):
    kernel = kernels.FidelityQuantumKernel(feature_map=MAP, **options)
    return algorithms.QSVC(quantum_kernel=kernel, C=5, tol=1e-10)  # at 1e-3, rounding decides where it stops


def pegasos():
    return algorithms.PegasosQSVC(kernels.FidelityQuantumKernel(feature_map=MAP), C=5, num_steps=12, seed=1)


def on_network(network, **options):
    return algorithms.NeuralNetworkClassifier(network(**PARTS, **options), **training())


def ours(model, y=TWO):
    return as_estimator(Recipe(model)).set_params(random_state=0).fit(X, y)


NETWORKS = {
    "VQC": (vqc, TWO),
    "three classes": (partial(vqc, output_shape=3, **training(COBYLA)), THREE),
    "amplitudes": (
        lambda: algorithms.VQC(None, raw_feature_vector(2), real_amplitudes(1), **training(COBYLA)),
        TWO,
    ),
    "first qubit": (partial(on_network, SamplerQNN, interpret=lambda bits: bits >> 1, output_shape=2), TWO),
    "sign": (partial(on_network, EstimatorQNN), 2 * TWO - 1),
    "VQR": (lambda: algorithms.VQR(feature_map=MAP, ansatz=ANSATZ, observable=SUM, **training()), NUMBERS),
    "regressor": (
        lambda: algorithms.NeuralNetworkRegressor(EstimatorQNN(**PARTS), "absolute_error", **training()),
        NUMBERS,
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_ends_where_the_librarys_own_fit_does(name):
    make, y = NETWORKS[name]
    found, expected = ours(make(), y), make().fit(X, y)
    assert_allclose(found.model_.weights, expected.weights, atol=1e-8)
    assert_allclose(found.predict(X), np.ravel(expected.predict(X)), atol=1e-8)


def on_states():
    return algorithms.QSVC(quantum_kernel=kernels.FidelityStatevectorKernel(feature_map=MAP))


@pytest.mark.parametrize(("make", "sign"), [(qsvc, 1), (on_states, 1), (pegasos, -1)])
def test_a_kernel_machine_is_the_librarys_own(make, sign):
    labels, new = np.array(["no", "yes"])[TWO], X[:3] + 0.1
    found, expected = ours(make, labels), make().fit(X, labels)
    assert_allclose(found.decision_function(new), sign * expected.decision_function(new), atol=1e-8)
    assert_array_equal(found.predict(new), expected.predict(new))
    assert_array_equal(found.predict(new) == "yes", found.decision_function(new) > 0)


def test_a_fitted_model_forgets_its_fit_and_the_users_seed_is_left_alone():
    algorithm_globals.random_seed = 7
    options = {"optimizer": COBYLA(maxiter=6), "initial_point": None, "warm_start": True}
    trained = vqc(**options).fit(X, np.array(["b", "a"])[TWO]).fit(X, np.array(["b", "a"])[TWO])
    assert_array_equal(ours(trained).model_.weights, ours(vqc(**options)).model_.weights)
    assert algorithm_globals.random_seed == 7


@pytest.mark.parametrize(
    ("model", "shots"),
    [
        (partial(vqc, sampler=StatevectorSampler(default_shots=50)), 50),
        (partial(qsvc, fidelity=ComputeUncompute(QMLSampler(shots=70))), 70),
        (partial(on_network, EstimatorQNN, estimator=StatevectorEstimator(), default_precision=0.125), 64),
    ],
)
def test_a_models_own_shots_hold_unless_the_run_has_some(model, shots):
    for demand, expected in ((Demand(), shots), (Demand(shots=9), 9)):
        ledger = Ledger()
        with imposing(demand), ledger.recording():
            ours(model)
        assert ledger.shots == expected * ledger.circuits > 0


def test_a_model_that_is_built_again_has_the_same_hash_and_another_has_not():
    def vqc(scale=1.0, entanglement="linear"):
        feature_map = zz_feature_map(3, data_map_func=lambda x: scale * x[0])
        return algorithms.VQC(feature_map=feature_map, ansatz=real_amplitudes(3, entanglement=entanglement))

    first, again, *others = map(model_sha256, (vqc(), vqc(), vqc(1 + 1e-9), vqc(entanglement="full")))
    assert first == again and len({first, *others}) == 3


def test_readout_error_reaches_the_probabilities():
    model = ours(vqc())
    exact = model.predict_proba(X)
    with imposing(Demand(noise=qb.Noise(readout=0.1))):
        assert_allclose(model.predict_proba(X), 0.9 * exact + 0.1 * exact[:, ::-1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            lambda: vqc(sampler=BackendSamplerV2(backend=BasicSimulator())),
            "BackendSamplerV2.*give the run a backend",
        ),
        (lambda: qsvc(fidelity=ComputeUncompute(QMLSampler(), local=True)), "`local`"),
        (lambda: on_network(SamplerQNN, gradient=SPSASamplerGradient(QMLSampler())), "SPSASamplerGradient"),
        (lambda: algorithms.QSVC(quantum_kernel="precomputed"), "Use a FidelityQuantumKernel"),
    ],
)
def test_what_we_cannot_stand_in_for_is_refused_before_a_run(model, message):
    with pytest.raises(qb.InputError, match=message):
        as_estimator(Recipe(model)).input_width(2, 2)


@pytest.mark.parametrize(("model", "message"), [(vqc, "output_shape=3"), (pegasos, "Use QSVC")])
def test_a_model_that_could_never_name_the_third_class_says_so(model, message):
    with pytest.raises(UnavailableError, match=message):
        ours(model, THREE)


def test_a_run_takes_the_models_as_they_are_with_its_own_backend_shots_and_noise(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    (tmp_path / "suite.toml").write_text(
        'task = "kernel"\nmethods = ["linear-all"]\nrepeats = 1\nbudget.candidates = 2\n'
        'backends = ["numpy"]\nshots = 200\nnoise.readout = 0.01'
    )
    models = {"vqc": vqc(**training(COBYLA)), "qsvc": qsvc(), "pegasos": pegasos()}
    table = rows.assign(y=np.where(rows["a"] > 0, "up", "down"))
    run = qb.run(
        tmp_path / "suite.toml",
        data=table,
        label="y",
        quantum=models,
        out=tmp_path / "run",
        workers=0,
        report=False,
    )
    trials = run.trials.set_index("method").loc[list(models)]
    assert not run.failures and (trials["status"] == "ok").all() and (trials["backend"] == "numpy").all()
    assert (trials["shots"] == 200 * trials["circuits"]).all() and trials["circuits"].min() > 0
    assert set(trials["searched"]) == {"input_scale 0.0949 1.0"}
