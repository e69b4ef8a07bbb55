"""What boosting and forests share: rows with gaps, threads, and trees that are stored as arrays."""

from sklearn.base import is_classifier
from sklearn.utils import Tags

from qmlbench.backends.threads import thread_count
from qmlbench.models.classical.base import Rival
from qmlbench.models.classical.trees import Trees
from qmlbench.records.base import Array

_THREADED_CELLS = 100_000  # on a smaller table, threads spend longer waiting for each other than working


class Ensemble(Rival):
    trees_: Trees

    @property
    def _outputs(self) -> int:
        return len(self.classes_) if is_classifier(self) and len(self.classes_) > 2 else 1

    def _model_arrays(self) -> dict[str, Array]:
        return self.trees_._asdict()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def threads_for(X: Array) -> int:
    return thread_count() if X.size >= _THREADED_CELLS else 1
