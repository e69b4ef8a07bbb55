"""What boosting and forests share: seeds, checks of their settings, and storage of their trees."""

from collections.abc import Mapping
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state

from qmlbench.models.classical.base import Rival
from qmlbench.models.classical.trees import Trees
from qmlbench.records.base import Array


class Ensemble(Rival):
    n_estimators: int
    max_features: float | str
    random_state: int | np.random.RandomState | None
    trees_: Trees

    def _seeds(self) -> Array:
        """One seed for each tree. More trees keep the seeds of the first ones."""
        self._require_count("n_estimators", 1)
        return check_random_state(self.random_state).randint(2**62, size=self.n_estimators, dtype=np.int64)

    def _features_per_split(self) -> int:
        if self.max_features == "sqrt":
            return round(self.n_features_in_**0.5)
        self._require_share("max_features")
        return max(1, round(float(self.max_features) * self.n_features_in_))

    def _require_count(self, name: str, least: int) -> None:
        value = getattr(self, name)
        self._require(
            name, isinstance(value, Integral) and int(value) >= least, f"a whole number from {least}"
        )

    def _require_share(self, name: str) -> None:
        value = getattr(self, name)
        self._require(name, isinstance(value, Real) and 0 < float(value) <= 1, "above 0 and at most 1")

    def _model_arrays(self) -> dict[str, Array]:
        return self.trees_.to_arrays()

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        self.trees_ = Trees.from_arrays(arrays)
