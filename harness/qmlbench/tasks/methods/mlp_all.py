"""scikit-learn's neural network on all columns. Most hybrid models are such a network around a circuit."""

from typing import Any

from qmlbench.tasks.protocol.method import Inputs, Method, Setup, Tuning, fit_a_few_rows
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Shortlist

_NAMES = ("hidden_layer_sizes", "activation", "alpha", "learning_rate_init", "schedule")
_ROWS_OF_A_LONG_TABLE = 2000


def build(settings: Settings, setup: Setup) -> Any:
    from qmlbench.models.classical.network import NetworkClassifier, NetworkRegressor

    kind = NetworkClassifier if setup.classes else NetworkRegressor
    if setup.predicting:
        return kind()
    chosen = {name: settings[name] for name in ("activation", "alpha", "learning_rate_init")}
    chosen["hidden_layer_sizes"] = [int(width) for width in settings["hidden_layer_sizes"].split("x")]
    return kind(chosen, schedule=settings["schedule"], random_state=setup.seed)


def space(tuning: Tuning) -> Shortlist:
    from qmlbench.models.classical.network import BATCH_ROWS

    def penalty(on_all_rows: float) -> float:
        """scikit-learn charges `alpha` on every batch, where more rows should need less of it."""
        return float(f"{on_all_rows * min(1.0, BATCH_ROWS / len(tuning.train)):.3g}")

    is_short = len(tuning.train) < _ROWS_OF_A_LONG_TABLE
    narrow, wide = ("32x32", "64x64") if is_short else ("64x64", "128x128")
    tanh_rate = 0.02 if is_short else 0.01  # a short table gets few steps
    shortlist = [
        ("100", "relu", 1e-4, 0.001, "constant"),  # scikit-learn's default
        (wide, "relu", penalty(1), 0.01, "falling"),
        (narrow, "tanh", penalty(0.3), tanh_rate, "falling"),  # for a smooth label
        ("64", "relu", penalty(5), 0.02, "falling"),  # for a noisy one
        (wide, "relu", penalty(0.03), 0.01, "falling"),  # for one with little noise
    ]
    beyond: list[Choice | LogRange] = [
        Choice(["100", wide, "64x64x64"]),
        Choice(["relu", "tanh"]),
        LogRange(penalty(0.01), penalty(30), weight=2),
        LogRange(0.003, 0.03),
        Choice(["falling"]),
    ]
    return Shortlist.of(_NAMES, shortlist, beyond)


METHOD = Method(
    name="mlp-all",
    description="scikit-learn's MLPClassifier or MLPRegressor",
    role="classical",
    build=build,
    space=space,
    inputs=Inputs(tuning_rows=10_000),
    warm_up=fit_a_few_rows,
    libraries=("scikit-learn",),
)
