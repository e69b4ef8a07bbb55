"""qiskit-machine-learning's networks and kernels, with our backends in place of their primitives.

A primitive is only read, and never run, since it may be a paid service.
"""

from math import ceil
from typing import Any

import numpy as np
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import Operator, SparsePauliOp
from qiskit_machine_learning import gradients, kernels, primitives
from qiskit_machine_learning.neural_networks import EstimatorQNN, NeuralNetwork, SamplerQNN
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from scipy.spatial.distance import cdist

from qmlbench.backends.device import device_for
from qmlbench.backends.gradients import gate_shifts
from qmlbench.backends.program import Program
from qmlbench.backends.registry import compiled_program
from qmlbench.circuits.ansatz import Ansatz
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import convert
from qmlbench.errors import InputError
from qmlbench.models.kernels.quantum import QuantumKernel, nearest_psd, seed_for
from qmlbench.records.base import Array

_SET_IT_IN_THE_RUN = "Leave it out, and give the run a backend, shots and noise"


class Network(NeuralNetwork):
    """Stands in for a `SamplerQNN` or an `EstimatorQNN`. Its outputs are a linear map of what it measures."""

    def __init__(self, given: Any, seed: int) -> None:
        _require_kind(given, "network", (SamplerQNN, EstimatorQNN), "Use a SamplerQNN or an EstimatorQNN")
        super().__init__(given.num_inputs, given.num_weights, sparse=False, output_shape=given.output_shape)
        lifted = _lifted(given.circuit, [*given.input_params, *given.weight_params])
        self.ansatz, self.seed = Ansatz(lifted, given.num_inputs), seed
        self.shots = _shots_of_network(given)
        self.is_sampled = isinstance(given, SamplerQNN)
        if self.is_sampled:
            self._qubits = _measured_qubits(given.circuit)
            self.classes = np.array([given.interpret(each) for each in range(1 << len(self._qubits))])
        else:
            self._words, self._coefficients, self._constants = _pauli_sums(given.observables)

    @property
    def circuit(self) -> Circuit:
        return self.ansatz.circuit

    def _forward(self, input_data: Array, weights: Array) -> Array:
        return self._outputs(_program(self.circuit), self.ansatz.parameters(input_data, weights))

    def _backward(self, input_data: Array, weights: Array) -> tuple[None, Array]:
        """By parameter shift, as in the library, where one shifted circuit serves every output."""
        parameters = self.ansatz.parameters(input_data, weights)
        program, angles = _program(self.circuit.unshared()), self.circuit.gate_angles(parameters)
        scales = self.circuit.angle_map[0] * self.ansatz.trainable_columns[:, None]
        by_gate = np.zeros((*self.output_shape, *angles.shape))
        for gate, amount, weight in zip(*gate_shifts(self.circuit), strict=True):
            if scales[:, gate].any():
                shifted = angles.copy()
                shifted[:, gate] += amount
                by_gate[:, :, gate] += weight * self._outputs(program, shifted).T
        by_symbol = [self.ansatz.lifted.parameters.pull_back(parameters, each @ scales.T) for each in by_gate]
        return None, np.stack(by_symbol, axis=1)[:, :, self.num_inputs :]

    def _outputs(self, program: Program, rows: Array) -> Array:
        shots = device_for("native", self.shots).shots
        seed = seed_for(self.seed, rows) if shots else None
        if not self.is_sampled:
            return program.expectations(rows, self._words, shots, seed) @ self._coefficients + self._constants
        if shots:
            chances = program.sample(rows, shots, seed, self._qubits) / shots
        else:
            chances = program.probabilities(rows, self._qubits)
        return chances @ (self.classes[:, None] == np.arange(*self.output_shape))


class Kernel:
    """Stands in for a `FidelityQuantumKernel` or a `FidelityStatevectorKernel`."""

    def __init__(self, given: Any, seed: int) -> None:
        kinds = (kernels.FidelityQuantumKernel, kernels.FidelityStatevectorKernel)
        _require_kind(given, "kernel", kinds, "Use a FidelityQuantumKernel, or AlignedKernel to train one")
        lifted = _lifted(given.feature_map, given.feature_map.parameters)
        self.circuit, self.num_inputs = lifted.circuit, given.num_features
        self.shots = _shots_of_fidelity(given.fidelity) if type(given) is kinds[0] else given._shots
        self._kernel = QuantumKernel(lifted, shots=self.shots, random_state=seed)
        self._duplicates, self._enforce_psd = getattr(given, "evaluate_duplicates", "none"), given.enforce_psd

    def evaluate(self, x_vec: Array, y_vec: Array) -> Array:
        left, right = np.atleast_2d(x_vec, y_vec)
        if not len(right):  # Pegasos starts with no support vector
            return np.empty((len(left), 0))
        is_square = np.array_equal(left, right)
        gram = self._kernel.measure(left, None if is_square else right)
        if self._duplicates == "none":
            gram[cdist(left, right) == 0] = 1
        elif is_square and self._duplicates == "off_diagonal":
            np.fill_diagonal(gram, 1)
        needs_repair = is_square and self._enforce_psd and not device_for("native", self.shots).is_ideal
        return nearest_psd(gram) if needs_repair else gram


def _program(circuit: Circuit) -> Program:
    backend, _, noise = device_for("native")
    return compiled_program(circuit, backend, noise or None)


def _lifted(circuit: Any, parameters: Any) -> Lifted:
    if circuit.layout is not None:
        raise _refusal(
            "a circuit that is laid out for a device", "Give it untranspiled, with no pass_manager"
        )
    return convert(circuit, len(parameters)).reordered([each.name for each in parameters])


def _measured_qubits(circuit: Any) -> list[int]:
    """With the most significant bit of an outcome first, which in Qiskit is the last."""
    if not circuit.clbits:
        return list(reversed(range(circuit.num_qubits)))
    read = {each.clbits[0]: each.qubits[0] for each in circuit.data if each.name == "measure"}
    if len(read) < circuit.num_clbits:
        raise _refusal(
            "a classical bit that is never measured", "Measure into every bit, or leave them all out"
        )
    return [circuit.find_bit(read[bit]).index for bit in reversed(circuit.clbits)]


def _pauli_sums(observables: Any) -> tuple[list[str], Array, Array]:
    """The words, their coefficients, (words, observables), and each observable's constant."""
    table: dict[str, Array] = {}
    for place, each in enumerate(observables):
        operator = SparsePauliOp.from_operator(each) if isinstance(each, Operator) else SparsePauliOp(each)
        for axes, qubits, coefficient in operator.to_sparse_list():
            word = " ".join(f"{axis}{qubit}" for axis, qubit in zip(axes, qubits, strict=True))
            table.setdefault(word, np.zeros(len(observables)))[place] += coefficient.real
    constants = table.pop("", np.zeros(len(observables)))
    return list(table), np.array(list(table.values())), constants


def _shots_of_network(network: Any) -> int | None:
    gradient = network.gradient
    kinds = (gradients.ParamShiftSamplerGradient, gradients.ParamShiftEstimatorGradient)
    _require_kind(gradient, "gradient", kinds, "Leave it out, which gives parameter shift")
    if isinstance(network, SamplerQNN):
        shots = {_shots_of_sampler(each) for each in (network.sampler, gradient._sampler)}
    else:
        precision = network.default_precision
        shots = {_shots_of_estimator(each, precision) for each in (network.estimator, gradient._estimator)}
    if len(shots) > 1 or gradient._default_options:
        raise _refusal("a gradient with shots or options of its own", "Leave the gradient out")
    return shots.pop()


def _shots_of_fidelity(fidelity: Any) -> int | None:
    _require_kind(fidelity, "fidelity", (ComputeUncompute,), "Use ComputeUncompute")
    shots, options = _shots_of_sampler(fidelity._sampler), dict(fidelity._default_options)
    if fidelity._local or fidelity._pass_manager or options.keys() - {"shots"}:
        raise _refusal("a fidelity with `local`, a pass_manager or options but shots", "Leave those out")
    return shots and options.get("shots", shots)  # an exact sampler disregards the option


def _shots_of_sampler(sampler: Any) -> int | None:
    _require_kind(sampler, "sampler", (primitives.QMLSampler, StatevectorSampler), _SET_IT_IN_THE_RUN)
    return None if getattr(sampler, "_exact_mode", False) else sampler.default_shots


def _shots_of_estimator(estimator: Any, precision: float | None) -> int | None:
    """A precision stands for the shots that Qiskit would take on a device to reach it."""
    _require_kind(estimator, "estimator", (primitives.QMLEstimator, StatevectorEstimator), _SET_IT_IN_THE_RUN)
    precision = estimator.default_precision if precision is None else precision
    return None if getattr(estimator, "_exact_mode", False) or not precision else ceil(precision**-2)


def _require_kind(part: Any, what: str, kinds: tuple[type, ...], remedy: str) -> None:
    """A subclass may compute anything, so it does not count."""
    if type(part) not in kinds:
        raise _refusal(f"the {what} {type(part).__module__}.{type(part).__name__}", remedy)


def _refusal(what: str, remedy: str) -> InputError:
    return InputError(
        f"qmlbench runs this model's circuits on its own backends, and cannot stand in for {what}. {remedy}. "
        "To run the model just as it is, uncounted, wrap it in a class with `fit` and `predict`."
    )
