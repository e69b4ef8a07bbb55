"""Users' models: how they are entered, built and checked."""

import pickle
import re
from collections.abc import Container, Sequence
from functools import partial
from inspect import signature
from math import inf
from pkgutil import resolve_name
from typing import Any

from qmlbench.backends.ledger import unrecorded
from qmlbench.circuits.sources import is_name
from qmlbench.errors import InputError, UnavailableError, unknown_name
from qmlbench.integrations.adapt import as_estimator, is_model, parts_of
from qmlbench.integrations.identity import model_sha256
from qmlbench.integrations.recipe import Adapter, Recipe, Sizes, is_maker
from qmlbench.records.base import Scalar
from qmlbench.records.trial import Role
from qmlbench.tasks.base_method import Control
from qmlbench.tasks.protocol.space import Choice, Settings, Space
from qmlbench.tasks.suite import EstimatorSpec

_SET_BY_THE_RUN = ("random_state", "backend", "shots")
_QUANTUM_PACKAGES = (
    "qmlbench.models.kernels.quantum",
    "qmlbench.models.kernels.aligned",
    "qmlbench.models.kernels.kitchen_sinks",
    "qmlbench.models.hybrid.classifier",
    "qmlbench.models.variational",
)


def estimator_entry(given: Any, role: str, name: str | None = None) -> dict[str, Any]:
    """An entry of a suite's `estimators`, from 'MODULE:NAME', a class, an instance or a function."""
    if isinstance(given, str):
        return {"name": name or given.rpartition(":")[2], "path": given, "role": role}
    maker = given.func if isinstance(given, partial) else given
    kind = maker if is_maker(maker) else type(maker)
    if not is_model(given):
        raise InputError(
            "Give an estimator as 'MODULE:CLASS', a class, an instance or a function that makes one, "
            f"not a {kind.__name__}."
        )
    import cloudpickle  # unlike pickle, it carries classes that a notebook or a script defines

    try:
        pickled = cloudpickle.dumps(given)
    except Exception as error:  # pickling runs the user's code, which may raise anything
        raise InputError(f"Cannot send estimator {kind.__name__} to a worker: {error}") from error
    sha256 = model_sha256(given)
    own_name = kind.__name__.strip("<>")  # as of a lambda
    path = f"{kind.__module__}:{own_name}"
    return {"name": name or own_name, "path": path, "role": role, "pickled": pickled, "sha256": sha256}


def build_estimator(
    spec: EstimatorSpec, settings: Settings | None = None, seed: int | None = None, sizes: Sizes | None = None
) -> Any:
    """A fresh estimator, by default at the first point of its grid. `seed` fills any unset `random_state`."""
    try:
        with unrecorded(compiling=True):
            found = resolve_name(spec.path) if spec.pickled is None else pickle.loads(spec.pickled)
        chosen = {name: values[0] for name, values in spec.grid.items()} | dict(settings or {})
        estimator = as_estimator(Recipe(found, spec.params | chosen, sizes or Sizes()))
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        if seeds := {name: seed for name in unseeded if name.endswith("random_state")}:
            estimator.set_params(**seeds)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use estimator {spec.path!r}: {type(error).__name__}: {error}") from error
    return estimator


def shared_fields(spec: EstimatorSpec, role: Role) -> dict[str, Any]:
    """The fields of `BaseMethod`, which are the same whether it predicts or clusters."""
    package = re.split("[.:]", spec.path)[0]
    return {
        "name": spec.name,
        "description": spec.path,
        "role": role,
        "control": Control(spec.control, "that you named") if spec.control else None,
        "libraries": ("scikit-learn" if package == "sklearn" else package,),
        "definition": spec.model_dump(mode="json"),
        "is_own": True,
        "is_opaque": True,
    }


def fixed_settings(spec: EstimatorSpec, whole: Any) -> dict[str, Scalar]:
    """The estimator's numbers and switches, nested ones too, where they are neither searched nor defaults.

    Text is taken only from scikit-learn's estimators and ours, since another's may hold a token or a path.
    """
    if isinstance(whole, Adapter):
        return {name: value for name, value in whole.recorded_settings().items() if name not in spec.grid}
    found: dict[str, Scalar] = {}
    nested = {f"{name}__": part for name, part in whole.get_params().items() if hasattr(part, "get_params")}
    for prefix, part in {"": whole, **nested}.items():
        if isinstance(part, type):
            continue
        is_known = type(part).__module__.startswith(("sklearn.", "qmlbench."))
        defaults = {name: each.default for name, each in signature(type(part)).parameters.items()}
        for name, value in part.get_params(deep=False).items():
            is_plain = type(value) in (bool, int, float) or (
                is_known and type(value) is str and is_name(value)
            )
            is_fixed = prefix + name not in spec.grid and name not in _SET_BY_THE_RUN
            if is_plain and is_fixed and value != defaults.get(name):
                found[prefix + name] = str(value) if value in (inf, -inf) or value != value else value
    return found


def grid_space(spec: EstimatorSpec) -> Space:
    return {name: Choice(spec.grid[name]) for name in sorted(spec.grid)}


def declared_role(spec: EstimatorSpec, estimator: Any) -> Role:
    """The role that the user gave, or `quantum` for an estimator that is built on one of our circuits."""
    if spec.role != "classical":
        return spec.role
    if isinstance(estimator, Adapter) and estimator.runs_circuits:
        return "quantum"
    homes = (kind.__module__ for part in parts_of(estimator) for kind in type(part).__mro__)
    return "quantum" if any(home.startswith(_QUANTUM_PACKAGES) for home in homes) else "classical"


def check_entries(specs: Sequence[EstimatorSpec], built_in: Container[str]) -> None:
    """For planning, so that a bad entry stops the run early. Trials find their method by its name."""
    names = [spec.name for spec in specs]
    for spec in specs:
        if spec.name in built_in:
            raise InputError(f"Estimator {spec.name!r} has the name of a built-in method. Give it another.")
        if spec.control and spec.control not in names and spec.control not in built_in:
            raise unknown_name(f"control of {spec.name!r},", spec.control, names)


def is_clusterer(spec: EstimatorSpec) -> bool:
    from sklearn.base import ClusterMixin

    estimator = build_estimator(spec)
    return isinstance(estimator, ClusterMixin) or not hasattr(estimator, "predict")


def require_predictor(spec: EstimatorSpec, estimator: Any, *, of_classes: bool) -> None:
    """Skip a trial whose estimator solves another kind of problem. One that does not say is let in."""
    from sklearn import base, utils

    wanted = "classifier" if of_classes else "regressor"
    # With a mixin after BaseEstimator among the bases, as older code has it, the tags do not tell.
    others = (base.ClusterMixin, base.RegressorMixin if of_classes else base.ClassifierMixin)
    declared = utils.get_tags(estimator).estimator_type
    if declared not in (None, wanted) or isinstance(estimator, others) or not hasattr(estimator, "predict"):
        raise UnavailableError(f"{spec.path} is not a {wanted}.")
