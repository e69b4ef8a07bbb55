"""A hash of a model from Python, which is the same when its script is run again, so that a run resumes."""

import hashlib
import re
import sys
from io import BytesIO
from typing import Any

import cloudpickle


def model_sha256(given: Any) -> str:
    pickled = BytesIO()
    _WithoutChance(pickled, given).dump(given)
    # cloudpickle tags each class with a random number, which says nothing of its code.
    return hashlib.sha256(re.sub(rb"[0-9a-f]{32}", b"", pickled.getvalue())).hexdigest()


class _WithoutChance(cloudpickle.Pickler):
    """Leaves out tensors' addresses, the weights that every fit draws again, and simulators' seeds."""

    def __init__(self, file: BytesIO, given: Any) -> None:
        super().__init__(file)
        self.torch: Any = sys.modules.get("torch")
        is_network = self.torch and isinstance(given, self.torch.nn.Module) and not hasattr(given, "fit")
        self.drawn = {id(each) for each in given.parameters()} if is_network else set()
        self.seeds: set[int] = set()

    def persistent_id(self, part: Any) -> str | None:
        if self.torch and isinstance(part, self.torch.Tensor):
            if self.torch.nn.parameter.is_lazy(part):
                return "lazy"
            values = None if id(part) in self.drawn else part.tolist()
            return repr((part.shape, part.dtype, part.requires_grad, values))
        if str(type(part).__module__).startswith("pennylane") and (rng := getattr(part, "_rng", None)):
            self.seeds.add(id(rng))
        return "seed" if id(part) in self.seeds else None
