"""The built-in models, a file each. Angles follow R_P(a) = exp(-i a P / 2), and labels y are -1 or +1.

All but `real-amplitudes` and `qcnn` take their details from Bowles, Ahmed and Schuld, "Better than
classical? The subtle art of benchmarking quantum machine learning models" (arXiv:2403.07059).
"""

from qmlbench.models.variational.model import Model
from qmlbench.models.variational.zoo import (
    circuit_centric,
    dressed,
    iqp_variational,
    metric_learner,
    qcnn,
    re_uploading,
    real_amplitudes,
    separable_variational,
    tree_tensor,
)

MODELS: dict[str, Model] = {
    module.MODEL.name: module.MODEL
    for module in (
        re_uploading,
        circuit_centric,
        dressed,
        iqp_variational,
        tree_tensor,
        metric_learner,
        separable_variational,
        real_amplitudes,
        qcnn,
    )
}
