"""A user's PyTorch network, made afresh, with its circuits on our backends or replaced for a control."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from inspect import signature
from itertools import filterfalse
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from qmlbench.backends.ledger import unrecorded
from qmlbench.errors import InputError
from qmlbench.integrations.layer_circuit import Evaluation
from qmlbench.integrations.recipe import Recipe, copy_of
from qmlbench.integrations.torch_layer import TorchLayer

# What a module's outputs are by construction. A "signed" one lies in [-1, 1], as an expectation does.
Kind: TypeAlias = Literal["probabilities", "unit", "signed", "positive", "any"]
_LAYER_LIBRARIES = ("pennylane", "qiskit_machine_learning")
_PROBE_ROWS, _PROBE_DRAWS, _ROUNDING = 8, 8, 1e-4


class Signal(NamedTuple):
    """What a module took and gave for a batch of rows."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    kind: Kind


class Survey(NamedTuple):
    signals: dict[str, Signal]  # of the network under the name "", and of each quantum layer that ran
    qubits: int | None
    has_foreign_circuits: bool


def fresh_network(recipe: Recipe) -> nn.Module:
    """With weights from PyTorch's present seed. Whatever existed before this call is drawn again."""
    if recipe.is_instance:
        network, other = recipe.given, recipe.given
    else:  # a function may reuse a layer from outside, which every fit would then go on training
        network, other = recipe.make(), recipe.make()
    reused = {id(each) for each in (*other.modules(), *other.parameters())}
    old = [
        name
        for name, module in network.named_modules()
        if not reused.isdisjoint(map(id, (module, *module.parameters(recurse=False))))
    ]
    if not old:
        for weights in filterfalse(nn.parameter.is_lazy, network.parameters()):
            weights.data = weights.data.clone()  # it may share the memory of the user's initial values
        return network
    network = recipe.make() if recipe.is_instance else copy_of(network)
    if recipe.is_instance and not signature(type(network)).parameters:
        with suppress(RuntimeError):  # its layers were changed after it was made
            network.load_state_dict(fresh_network(Recipe(type(network))).state_dict())
            return network
    for name in reversed(old):  # a parent's own reset has the last word
        _reset(network.get_submodule(name), name, keeps_frozen=not recipe.is_instance)
    return network


def _reset(module: nn.Module, name: str, *, keeps_frozen: bool) -> None:
    weights = list(module.parameters(recurse=False))
    is_frozen = any(not each.requires_grad for each in weights)
    if is_frozen and keeps_frozen and not any(each.requires_grad for each in weights):
        return
    reset = getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None)
    if reset and not is_frozen:
        reset()
    elif _is_from(module, "pennylane") and not is_frozen:
        for each in weights:
            nn.init.uniform_(each, b=2 * np.pi)
    elif weights or list(module.buffers(recurse=False)):
        raise InputError(
            f"The weights of {name or type(module).__name__} may have seen the test rows, and they are "
            "frozen or have no `reset_parameters`. Give a class or function that makes the whole network."
        )


def quantum_layers(network: nn.Module) -> dict[str, nn.Module]:
    return {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, TorchLayer) or _is_from(module, *_LAYER_LIBRARIES)
    }


def taken_over(network: nn.Module) -> nn.Module:
    """With our layer in place of each of PennyLane's, on the same weights. A subclass may do anything."""

    def ours(name: str, layer: nn.Module) -> nn.Module:
        if not type(layer).__module__.startswith("pennylane"):
            return layer
        weights = dict(layer.named_parameters())
        shapes = {key: each.shape for key, each in weights.items()}
        new = TorchLayer(layer.qnode, shapes, weights)
        for key, each in weights.items():
            setattr(new, key, each)
        return new

    return _with_layers(network, ours)


def with_classical_layers(network: nn.Module, survey: Survey) -> nn.Module:
    def classical(name: str, layer: nn.Module) -> nn.Module:
        if name not in survey.signals:
            return layer
        count = sum(each.numel() for each in layer.parameters())
        return ClassicalLayer(survey.signals[name], count).to(dtype_of(network))

    return _with_layers(network, classical)


def _with_layers(network: nn.Module, replacement: Callable[[str, nn.Module], nn.Module]) -> nn.Module:
    new = {id(layer): replacement(name, layer) for name, layer in quantum_layers(network).items()}
    for name, module in list(network.named_modules(remove_duplicate=False)):  # a layer may be used twice
        if name and id(module) in new:
            network.set_submodule(name, new[id(module)])
    return new.get(id(network), network)


class ClassicalLayer(nn.Module):
    """It has a quantum layer's shapes and range of outputs, and about as many parameters.

    It is one linear map, unless a hidden layer comes nearer to that number without being a bottleneck.
    """

    def __init__(self, signal: Signal, parameters: int) -> None:
        super().__init__()
        batch = signal.inputs[:-1]
        self.is_stacked = bool(batch) and len(signal.outputs) > len(signal.inputs)  # as PennyLane's tuples
        self.shape = (
            (signal.outputs[0], signal.outputs[-1]) if self.is_stacked else signal.outputs[len(batch) :]
        )
        inputs, outputs = signal.inputs[-1], prod(self.shape)
        hidden = max(min(inputs, outputs), 2, round((parameters - outputs) / (inputs + outputs + 1)))
        with_hidden, without = hidden * (inputs + outputs + 1) + outputs, (inputs + 1) * outputs
        if abs(with_hidden - parameters) < abs(without - parameters):
            steps = [nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs)]
        else:
            steps = [nn.Linear(inputs, outputs)]
        squash = {"probabilities": nn.Softmax(-1), "unit": nn.Sigmoid()}.get(signal.kind, nn.Tanh())
        self.steps = nn.Sequential(*steps, squash)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self.steps(inputs).reshape((*inputs.shape[:-1], *self.shape))
        return outputs.movedim(-2, 0) if self.is_stacked else outputs


def dtype_of(network: nn.Module) -> torch.dtype:
    dtypes = (each.dtype for each in network.parameters() if each.is_floating_point())
    return next(dtypes, torch.get_default_dtype())


def surveyed(network: nn.Module, features: int) -> Survey:
    """Try the network on random rows and large random weights, which it keeps. None of our circuits runs."""
    layers, rng = quantum_layers(network), np.random.default_rng(0)
    seen: dict[str, list[tuple[torch.Tensor, torch.Tensor]]] = {}
    for layer in layers.values():
        if isinstance(layer, TorchLayer):
            layer._evaluate = lambda circuit, values: Evaluation(  # type: ignore[method-assign]
                circuit.made_up_outputs(values, rng), lambda by_output, wanted: values
            )
    for name, module in (layers | {"": network}).items():
        module.register_forward_hook(
            lambda _, args, kwargs, output, name=name: seen.setdefault(name, []).append(
                ((*args, *kwargs.values())[0], output)
            ),
            with_kwargs=True,
        )
    network.eval()

    def run() -> None:
        outputs = network(torch.empty(_PROBE_ROWS, features, dtype=dtype_of(network)).uniform_(-1, 1))
        if not isinstance(outputs, torch.Tensor) or outputs.shape[:1] != (_PROBE_ROWS,):
            given = tuple(outputs.shape) if isinstance(outputs, torch.Tensor) else type(outputs).__name__
            raise InputError(
                f"It must return one tensor with a row for each of {_PROBE_ROWS} rows, not {given}."
            )

    with unrecorded(compiling=True), torch.no_grad():
        run()
        with _watching_qnodes() as qnode_widths:  # only now, since converting a layer calls its QNode
            for _ in range(_PROBE_DRAWS):
                for weights in network.parameters():
                    weights.normal_(std=3)
                with suppress(ValueError):  # such weights may leave a function's domain
                    run()
    signals = {
        name: Signal(tuple(pairs[0][0].shape), tuple(pairs[0][1].shape), _kind([out for _, out in pairs]))
        for name, pairs in seen.items()
    }
    ours = [layer.qubits for layer in layers.values() if isinstance(layer, TorchLayer)]
    qiskits = [getattr(getattr(layer, "neural_network", None), "circuit", None) for layer in layers.values()]
    widths = [*ours, *qnode_widths, *(circuit.num_qubits for circuit in qiskits if circuit is not None)]
    has_others = len(ours) < len(layers) or any(_is_from(each, "torchquantum") for each in network.modules())
    return Survey(signals, max(widths, default=None), has_others or bool(qnode_widths))


def _kind(outputs: list[torch.Tensor]) -> Kind:
    rows = torch.cat([each.reshape(-1, each.shape[-1] if each.ndim > 1 else 1) for each in outputs]).double()
    rows = rows[rows.isfinite().all(dim=1)]
    if (rows < 0).any():
        return "signed" if (rows.abs() <= 1 + _ROUNDING).all() else "any"
    if rows.shape[1] > 1 and ((rows.sum(dim=1) - 1).abs() < _ROUNDING).all():
        return "probabilities"
    return "unit" if (rows <= 1 + _ROUNDING).all() else "positive"


@contextmanager
def _watching_qnodes() -> Iterator[list[int]]:
    """The widths of the QNodes that PennyLane itself runs, as when `forward` calls one."""
    widths: list[int] = []
    with ExitStack() as stack:
        if pennylane := sys.modules.get("pennylane"):
            call = pennylane.QNode.__call__

            def watched(qnode: Any, /, *args: Any, **kwargs: Any) -> Any:
                widths.append(len(qnode.device.wires or qnode.construct(args, kwargs).wires))
                return call(qnode, *args, **kwargs)

            stack.enter_context(patch.object(pennylane.QNode, "__call__", watched))
        yield widths


def _is_from(module: nn.Module, *libraries: str) -> bool:
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(module).__mro__)
