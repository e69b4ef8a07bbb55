"""A circuit as a PyTorch layer, on any of our backends."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import pi, prod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from qmlbench.backends.device import Device, device_for
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.program import Noise
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.pauli import Observable
from qmlbench.circuits.sources import convert
from qmlbench.errors import InputError
from qmlbench.integrations.layer_circuit import Evaluation, LayerCircuit
from qmlbench.records.base import Array

try:
    import torch
except ImportError as error:
    raise ImportError('TorchLayer needs PyTorch: pip install ".[torch]"') from error

Init: TypeAlias = Callable[[torch.Tensor], torch.Tensor]
# PennyLane's layer joins a list of results, stacks a tuple of them, and gives a lone number no axis.
Layout: TypeAlias = Literal["joined", "scalar"] | int


class _Converted(NamedTuple):
    circuit: LayerCircuit
    layout: Layout


class TorchLayer(torch.nn.Module):
    """A circuit as a PyTorch layer. It takes the place of `qml.qnn.TorchLayer`, with the same arguments.

    It maps inputs of shape (..., features) to (..., outputs) in their own dtype, and has first derivatives
    by the inputs and the weights. The circuit is converted once for each width of input, on first use.

    Parameters
    ----------
    qnode : QNode, function or circuit
        A PennyLane QNode or function of the inputs and the weights, which returns `qml.expval` or
        `qml.probs`. Or a Qiskit or Cirq circuit, a `Circuit`, or OpenQASM text.
    weight_shapes : dict
        The name and shape of each parameter. For PennyLane these are the function's arguments. A circuit's
        weights are filled from them in order.
    init_method : callable or dict, optional
        A function of `torch.nn.init`, or for each name such a function or a tensor. By default the weights
        are uniform from 0 to 2 pi.
    backend : str
        Where the circuits run.
    shots : int, optional
        Shots for each circuit, drawn with PyTorch's seed. By default the QNode's, or else values are exact.
    noise : Noise, optional
        Errors in the gates and the readout.
    observables : list of str, optional
        For a circuit, the outputs as Pauli words such as "Z0 Z1". By default, Z on each qubit.
    feature_parameters : str or sequence, optional
        For a circuit, which parameters are inputs, as in `VariationalClassifier`.

    Examples
    --------
    >>> import pennylane as qml
    >>> import torch
    >>> def circuit(inputs, weights):
    ...     qml.AngleEmbedding(inputs, range(2))
    ...     qml.BasicEntanglerLayers(weights, range(2))
    ...     return [qml.expval(qml.Z(wire)) for wire in range(2)]
    >>> TorchLayer(circuit, {"weights": (3, 2)})(torch.rand(5, 2)).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        qnode: Any,
        weight_shapes: Mapping[str, int | Sequence[int]],
        init_method: Init | Mapping[str, Init | torch.Tensor] | None = None,
        *,
        backend: str = "native",
        shots: int | None = None,
        noise: Noise | None = None,
        observables: Sequence[str] | None = None,
        feature_parameters: Any = None,
    ) -> None:
        super().__init__()
        if callable(qnode) and observables is not None:
            raise InputError("A PennyLane function says what it measures, so leave out `observables`.")
        if shots is not None and not (isinstance(shots, int | np.integer) and shots > 0):
            raise InputError(f"Shots must be a whole number of at least 1, not {shots!r}.")
        self.qnode, self.init_method = qnode, init_method
        self.backend, self.noise = backend, noise
        self.shots = shots or getattr(getattr(qnode, "shots", None), "total_shots", None)
        self.observables, self.feature_parameters = observables, feature_parameters
        self.weight_shapes = {
            name: tuple(size) if isinstance(size, Iterable) else () if size == 1 else (size,)
            for name, size in weight_shapes.items()
        }
        self._converted: dict[int, _Converted] = {}
        for name in self.weight_shapes:
            self.register_parameter(name, torch.nn.Parameter(self._initial(name)))

    @property
    def qnode_weights(self) -> dict[str, torch.Tensor]:
        return {name: getattr(self, name) for name in self.weight_shapes}

    @property
    def qubits(self) -> int:
        """Of its widest circuit so far, and 0 before its first use."""
        return max((each.circuit.lifted.circuit.qubits for each in self._converted.values()), default=0)

    def reset_parameters(self) -> None:
        """Draw the weights again, as at first."""
        with torch.no_grad():
            for name, weights in self.qnode_weights.items():
                weights.copy_(self._initial(name))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.ndim == 0 or not inputs.is_floating_point():
            raise InputError(
                f"The layer takes rows of real floats, not {inputs.dtype} of shape {tuple(inputs.shape)}."
            )
        *batch, features = inputs.shape
        if features not in self._converted:
            with unrecorded(compiling=True):
                self._converted[features] = self._convert(features)
        circuit, layout = self._converted[features]
        outputs = _Run.apply(self._evaluate, circuit, inputs, *self.qnode_weights.values())
        if layout == "scalar":
            return outputs.squeeze(-1)
        return outputs if layout == "joined" else outputs.reshape(*batch, layout, -1).movedim(-2, 0)

    def extra_repr(self) -> str:
        return f"{getattr(self.qnode, '__name__', 'circuit')}, {self.weight_shapes}, backend={self.backend!r}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_converted": {}}  # a backend's programs need not pickle

    def _evaluate(self, circuit: LayerCircuit, values: Array) -> Evaluation:
        device: Device = device_for(self.backend, self.shots, self.noise)
        rng = np.random.default_rng(int(torch.randint(2**62, ()))) if device.shots else None
        return circuit.evaluate(values, device, rng)

    def _initial(self, name: str) -> torch.Tensor:
        shape = self.weight_shapes[name]
        init = self.init_method[name] if isinstance(self.init_method, Mapping) else self.init_method
        if isinstance(init, torch.Tensor):
            if tuple(init.shape) != shape:
                raise InputError(f"The tensor for {name!r} has shape {tuple(init.shape)}, not {shape}.")
            return init.detach().clone()
        empty = torch.empty(shape or (1,))
        return (torch.nn.init.uniform_(empty, b=2 * pi) if init is None else init(empty)).reshape(shape)

    def _convert(self, features: int) -> _Converted:
        if not callable(self.qnode):
            return _Converted(LayerCircuit(self._measured_circuit(features), features), "joined")
        lifted = convert(self.qnode, features, self.weight_shapes, self.feature_parameters)
        if not lifted.observables:
            raise InputError("The layer's function must return qml.expval or qml.probs.")
        return _Converted(LayerCircuit(lifted, features), self._layout(features))

    def _measured_circuit(self, features: int) -> Lifted:
        model = ansatz(self.qnode, features, feature_parameters=self.feature_parameters)
        given = sum(map(prod, self.weight_shapes.values()))
        if given != model.weights:
            raise InputError(f"The circuit has {model.weights} weights, and `weight_shapes` holds {given}.")
        words = [f"Z{qubit}" for qubit in range(model.circuit.qubits)]
        if self.observables is not None:
            listed = [self.observables] if isinstance(self.observables, str) else self.observables
            words = [model.lifted.pauli_word(word) for word in listed]
        return replace(model.lifted, observables=tuple(Observable(((1.0, word),)) for word in words))

    def _layout(self, features: int) -> Layout:
        from pennylane.measurements import ExpectationMP

        from qmlbench.circuits.pennylane_arguments import arguments_of
        from qmlbench.circuits.pennylane_calls import answering

        function, returned = getattr(self.qnode, "func", self.qnode), []
        arguments = arguments_of(self.qnode, features, self.weight_shapes, self.feature_parameters)
        values = np.full(len(arguments.symbols), features**-0.5)

        def answer(call: Any) -> Any:
            results = [np.full(each.shape(None, len(call.wires)), 0.5) for each in call.tape.measurements]
            return tuple(results) if len(results) > 1 else results[0]

        called = answering(lambda *args, **kwargs: returned.append(function(*args, **kwargs)), answer)
        try:
            arguments.call(called, values)
        except IndexError:  # it takes only batches, as with inputs[:, 0]
            arguments.call(called, values, 1)
        last = returned[-1]
        if isinstance(last, tuple) and len(last) > 1:
            return len(last)
        is_number = isinstance(last, ExpectationMP | float) or getattr(last, "shape", None) == ()
        return "scalar" if is_number else "joined"


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        evaluate: Callable[[LayerCircuit, Array], Evaluation],
        circuit: LayerCircuit,
        inputs: torch.Tensor,
        *weights: torch.Tensor,
    ) -> torch.Tensor:
        parts = [
            _as_array(inputs).reshape(-1, inputs.shape[-1]),
            *(_as_array(w).reshape(1, -1) for w in weights),
        ]
        ctx.edges = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
        values = np.empty((len(parts[0]), ctx.edges[-1]))
        for part, start in zip(parts, ctx.edges, strict=False):
            values[:, start : start + part.shape[1]] = part
        outputs, ctx.pull_back = evaluate(circuit, values)
        ctx.forms = [(each.shape, each.dtype, each.device) for each in (inputs, *weights)]
        outputs = outputs.reshape(*inputs.shape[:-1], outputs.shape[1])
        return torch.as_tensor(outputs, dtype=inputs.dtype, device=inputs.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        needs = ctx.needs_input_grad[2:]
        spans = {place: range(*ctx.edges[place : place + 2]) for place, needed in enumerate(needs) if needed}
        wanted = tuple(symbol for span in spans.values() for symbol in span)
        by_symbol = ctx.pull_back(_as_array(upstream).reshape(-1, upstream.shape[-1]), wanted)
        gradients: list[torch.Tensor | None] = [None] * len(needs)
        for place, span in spans.items():
            part, (shape, dtype, device) = by_symbol[:, span.start : span.stop], ctx.forms[place]
            part = part.sum(axis=0) if place else part  # all rows share the weights
            gradients[place] = torch.as_tensor(part.reshape(shape), dtype=dtype, device=device)
        return None, None, *gradients


def _as_array(tensor: torch.Tensor) -> Array:
    return tensor.detach().to("cpu", torch.float64).numpy()
