"""A suite's tables for networks: the hybrid's `training`, and a KAN's `network` and `grids`."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from qmlbench.backends.gradients import GradientChoice
from qmlbench.models.hybrid.layer import MAX_DEPTH, MAX_QUBITS
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.records.base import Strict

Qubits = Annotated[int, Field(ge=1, le=MAX_QUBITS)]
Depth = Annotated[int, Field(ge=0, le=MAX_DEPTH)]
Span = tuple[PositiveFloat, PositiveFloat]  # `budget.candidates` values are spread over it, on a log scale
RACED_FEATURES, TUNED_FEATURES = 8, 20  # a KAN gets so many principal components of a wider table


class Training(Strict):
    qubits: Qubits | None = None  # by default the suite's, or else 3
    depth: Depth = 2
    gradient: GradientChoice = "auto"
    batch_size: PositiveInt = 16
    learning_rates: Span = (0.03, 0.3)
    penalty: float = Field(default=0.3, ge=0)
    mlp_steps: PositiveInt = 250
    mlp_batch_size: PositiveInt = 64
    mlp_learning_rate: PositiveFloat = 0.3
    mlp_penalties: Span = (1e-5, 1e-2)
    logistic_c: Span = (0.1, 100.0)
    max_features: PositiveInt = 64
    stored_repeats: NonNegativeInt | None = None  # by default the suite's


class NetworkSpec(Strict):
    """The network for one dataset, the same throughout a race, and the loss that counts as trained."""

    hidden: tuple[PositiveInt, ...] = ()
    degree: int | tuple[int, ...] = 3
    bits: int | tuple[int, ...] | None = None
    bound: float | tuple[float, ...] | None = None
    signed: bool | tuple[bool, ...] = True
    penalty: PositiveFloat | None = None
    scale_inputs: bool = True
    scale_targets: bool = True
    max_features: PositiveInt | None = None  # by default RACED_FEATURES, or TUNED_FEATURES
    rows: PositiveInt | None = None  # train on this many; the other training rows arrive when retraining
    test_grid: int | None = Field(default=None, ge=2)  # test on a grid of the generator, not on held-out rows
    slack: float = Field(default=0.02, gt=0, lt=1)  # the share of the possible gain that the target forgoes

    def build(self, features: int, classes: int, degree: int | None = None) -> BezierNetwork:
        shape = (
            min(features, self.max_features or RACED_FEATURES),
            *self.hidden,
            classes if classes > 2 else 1,
        )
        return BezierNetwork.of(shape, degree or self.degree)


class Grids(Strict):
    """What a race is tuned over: sweeps for an annealer, the learning rate for the others."""

    sweeps: tuple[NonNegativeInt, ...] = Field(default=(1, 4, 16, 64, 256), min_length=1)
    adam: tuple[PositiveFloat, ...] = Field(default=(0.01, 0.04, 0.16, 0.64, 2.56), min_length=1)
    sgd: tuple[PositiveFloat, ...] = Field(default=(0.01, 0.04, 0.16, 0.64, 2.56), min_length=1)
    adagrad: tuple[PositiveFloat, ...] = Field(default=(0.06, 0.25, 1.0, 4.0, 16.0), min_length=1)
