"""Fixed kernels, quantum and classical, each with each of the suite's learners."""

from dataclasses import replace
from functools import partial

import numpy as np

from qmlbench.circuits.feature_maps import PAIRED_MAPS
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import convert
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_from_arrays
from qmlbench.errors import InputError
from qmlbench.models.kernels.classical import CLASSICAL_KERNELS, rbf
from qmlbench.models.kernels.learners import KernelRidge, Learner, SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import Fidelity, QuantumKernel
from qmlbench.records.base import Scalar
from qmlbench.tasks.base_method import Listing
from qmlbench.tasks.kernel.details import describe_kernel
from qmlbench.tasks.kernel.prechecks import check_kernel
from qmlbench.tasks.method_tables import KERNELS, KernelSpec
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, fidelity_kernel
from qmlbench.tasks.protocol.method import Control, Method, Setup, Tuning
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Space
from qmlbench.tasks.supervised_suite import KERNEL_KEYS, SupervisedSuite

# Bandwidth times the spread of the training rows, by kernel or feature map. Each range runs from a kernel
# that is almost linear to one that is almost diagonal, or whose angles wrap round so that far rows look
# alike. `zz` turns fastest, by about 2 pi for each feature and pair.
_BANDWIDTHS = {
    "zz": (0.007, 0.6),
    "iqp": (0.08, 2.6),
    "ry-cnot": (0.06, 1.8),
    "separable": (0.3, 4.0),
    "rbf": (0.15, 5.0),
    "linear": (0.125, 2.0),
    "polynomial": (0.25, 3.0),
}
_REGRESSION_COSTS = LogRange(0.1, 1e3)  # every row is a support vector, so a large C is slow to solve
_OWN_MAP_BANDWIDTHS = (0.02, 4.0)


_LEARNERS = {"krr": "kernel ridge regression", "svm": "a support vector machine"}
_DESCRIPTIONS = {
    "ry-cnot": "the fidelity kernel of two layers of RY around a chain of CNOTs",
    "zz": "the fidelity kernel of the ZZ feature map",
    "iqp": "the fidelity kernel of the IQP embedding",
    "separable": "a fidelity kernel without entanglement",
    "projected": "the Gaussian kernel of the ZZ map's one-qubit Pauli expectations",
    "rbf": "the classical Gaussian kernel",
    "linear": "the classical linear kernel",
    "polynomial": "the classical cubic kernel",
}


def kernel_methods(suite: SupervisedSuite, spec: KernelSpec) -> list[Method]:
    """The kernel with each of its learners. Its control is the suite's, or else `separable`."""
    tables = (entry for entry in suite.methods if isinstance(entry, KernelSpec))
    control = next((each for each in tables if each.role == "control"), KernelSpec(name="separable"))
    made = []
    for learner in dict.fromkeys(suite.learners):
        if learner in (spec.learners or suite.learners):
            method = _method(suite, spec, learner)
            if spec.role == "quantum":
                given = _method(suite, control, learner)
                method = replace(method, control=Control(given.name, given=given))
            made.append(method)
    return made


def _method(suite: SupervisedSuite, spec: KernelSpec, learner_name: str) -> Method:
    learner = KernelRidge(suite.krr_intercept) if learner_name == "krr" else SupportVectors()
    needs_suffix = len(set(suite.learners)) > 1 or spec.name in suite.short_names
    return gram_search.kernel_method(
        partial(build_kernel, spec, suite.fidelity),
        learner,
        name=f"{spec.name}-{learner_name}" if needs_suffix else spec.name,
        description=f"{_LEARNERS[learner_name]} on {_description(spec)}",
        role=spec.role,
        space=partial(_space, suite, spec, learner),
        inputs=replace(CIRCUIT_INPUTS, tuning_rows=suite.tuning_rows),
        details=partial(describe_kernel, spec),
        suite_keys=KERNEL_KEYS,
        settings=_settings(suite, spec, learner_name),
        definition=[spec.model_dump(mode="json", exclude={"learners"}), learner_name],
        is_own=spec.is_own,
        precheck=partial(check_kernel, spec, given_grids(suite, learner.setting), learner_name),
    )


def _description(spec: KernelSpec) -> str:
    for name, keys in KERNELS.items():
        if (spec.kernel, spec.feature_map) == (keys["kernel"], keys.get("feature_map")):
            return _DESCRIPTIONS[name]
    circuit = "the user's circuit" if spec.is_own else f"the map {spec.feature_map}"
    return f"the {spec.kernel} kernel of {circuit}"


def _settings(suite: SupervisedSuite, spec: KernelSpec, learner_name: str) -> dict[str, Scalar]:
    """Those that differ from the kernel's usual form."""
    settings = {
        "repetitions": spec.reps,
        "entanglement": spec.entanglement if spec.feature_map in PAIRED_MAPS else None,
        "fidelity": suite.fidelity if spec.kernel == "fidelity" and suite.fidelity != "overlap" else None,
        "intercept": False if learner_name == "krr" and not suite.krr_intercept else None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def build_kernel(spec: KernelSpec, fidelity: Fidelity, settings: Settings, setup: Setup) -> Kernel:
    if spec.role == "classical":
        return Kernel(partial(np.multiply, settings["bandwidth"]), CLASSICAL_KERNELS[spec.kernel])
    quantum = QuantumKernel(
        _stored_circuit(spec, setup) if setup.stored and spec.is_own else spec.source(setup.features),
        spec.reps,
        settings["bandwidth"],
        setup.backend,
        entanglement=spec.entanglement,
        fidelity="overlap" if setup.predicting else fidelity,
        shots=setup.shots,
        noise=setup.noise,
        random_state=np.random.default_rng(setup.seed) if setup.shots else None,
    )
    if spec.kernel == "projected":
        return Kernel(quantum.projections, rbf)
    return fidelity_kernel(quantum)


def _stored_circuit(spec: KernelSpec, setup: Setup) -> Lifted:
    if CIRCUIT_KEY in setup.stored:
        return circuit_from_arrays(setup.stored)
    if spec.is_imported:  # as in format 1
        raise InputError(
            f"Method {spec.name!r} was stored without its circuit, {spec.feature_map!r}, and a stored "
            "run never imports code. Run the suite again to store it."
        )
    # Formats 1 and 2 kept only OpenQASM's text, and their noise followed each piece of a composite gate.
    lifted = convert(spec.feature_map, setup.features)
    gates = tuple(replace(gate, piece="whole") for gate in lifted.circuit.gates)
    return replace(lifted, circuit=replace(lifted.circuit, gates=gates))


def given_grids(suite: SupervisedSuite, setting: str) -> dict[str, Choice]:
    """The grids that the suite spells out, for the bandwidth and for a learner's setting."""
    grids = {"bandwidth": suite.bandwidths, setting: suite.lambdas if setting == "lambda" else suite.costs}
    return {name: Choice(sorted(set(values))) for name, values in grids.items() if values}


def _space(suite: SupervisedSuite, spec: KernelSpec, learner: Learner, tuning: Tuning) -> Space:
    low, high = _BANDWIDTHS.get(spec.feature_map or spec.kernel, _OWN_MAP_BANDWIDTHS)
    unit = 1 / gram_search.spread(tuning.train)
    as_written = 1.0 if spec.feature_map else None  # a circuit is always tried with its own angles
    ranges = {
        "bandwidth": LogRange(low * unit, high * unit, gram_search.BANDWIDTH_WEIGHT, include=as_written),
        learner.setting: gram_search.STRENGTHS[learner.setting],
    }
    if learner.setting == "C" and not tuning.setup.classes:
        ranges["C"] = _REGRESSION_COSTS
    fixed = {"bandwidth": Choice([spec.bandwidth])} if spec.bandwidth else {}
    return {**ranges, **given_grids(suite, learner.setting), **fixed}


LISTINGS = {
    name: Listing(_DESCRIPTIONS[name], partial(kernel_methods, spec=KernelSpec(name=name)), home="kernel")
    for name in KERNELS
}
