"""A hash of a model from Python, which is the same when its script is run again, so that a run resumes."""

import hashlib
import re
import sys
from io import BytesIO
from typing import Any

import cloudpickle

_CHANGED_BY_USE = ("_rng", "_state_cache", "_tape", "_qfunc_output")  # in PennyLane's devices and QNodes


def model_sha256(given: Any) -> str:
    pickled = BytesIO()
    _WithoutChance(pickled, given).dump(given)
    # cloudpickle tags each class with a random number, which says nothing of its code.
    return hashlib.sha256(re.sub(rb"[0-9a-f]{32}", b"", pickled.getvalue())).hexdigest()


class _WithoutChance(cloudpickle.Pickler):
    """Leaves out addresses and Qiskit's IDs, weights that every fit draws again, and traces of calls."""

    def __init__(self, file: BytesIO, given: Any) -> None:
        super().__init__(file)
        self.torch: Any = sys.modules.get("torch")
        self.qiskit: Any = sys.modules.get("qiskit.circuit")
        is_network = self.torch and isinstance(given, self.torch.nn.Module) and not hasattr(given, "fit")
        self.drawn = {id(each) for each in given.parameters()} if is_network else set()

    def persistent_id(self, part: Any) -> str | None:
        if self.torch and isinstance(part, self.torch.Tensor):
            if self.torch.nn.parameter.is_lazy(part):
                return "lazy"
            values = None if id(part) in self.drawn else part.tolist()
            return repr((part.shape, part.dtype, part.requires_grad, values))
        if self.qiskit and isinstance(part, self.qiskit.ParameterExpression | self.qiskit.ParameterVector):
            return str(part)
        # Pickle would tell two equal strings from one that is used twice.
        return repr(part) if type(part) is str else None

    def reducer_override(self, part: Any) -> Any:
        if self.qiskit and isinstance(part, self.qiskit.QuantumCircuit):
            gates = [
                (each.operation, [part.find_bit(bit).index for bit in each.qubits]) for each in part.data
            ]
            layout = part.layout and part.layout.final_index_layout()
            return list, ([part.num_qubits, part.global_phase, layout, gates],)
        state = getattr(part, "__dict__", {}) if str(type(part).__module__).startswith("pennylane") else {}
        if any(name in state for name in _CHANGED_BY_USE):
            return type(part), (), {name: state[name] for name in state if name not in _CHANGED_BY_USE}
        self.globals_ref.clear()  # a run in this process gives a class's methods globals of their own
        return super().reducer_override(part)
