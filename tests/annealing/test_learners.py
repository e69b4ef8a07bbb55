"""Learners that compress rows may start on a sample, as minibatch descent does."""

import numpy as np
import pytest

from qmlbench import AnnealingSampler
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.learners import Annealed, Descending, LeastSquares, RandomPolished, Training
from qmlbench.models.kan.moments import Moments
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.models.kan.stream import CompressedStream, Examples

NETWORK = BezierNetwork.of((2, 1), 2)
INPUTS = np.random.default_rng(0).random((20_000, 2))
ROWS = Examples(INPUTS, np.sin(3 * INPUTS[:, :1]) + INPUTS[:, 1:] ** 2)
TRAINING = Training(
    network=NETWORK,
    encoding=Encoding.of(NETWORK, bits=6, bound=4),
    rows=ROWS,
    sample_rows=500,
    reads=16,
    batch_size=64,
    max_steps=200,
)
LEARNERS = {
    "annealed": (lambda: Annealed(TRAINING, sampler=AnnealingSampler(), polished=True, options={}), 16),
    "random-polished": (lambda: RandomPolished(TRAINING), 0),
    "least-squares": (lambda: LeastSquares(TRAINING), 0),
    "adam-moments": (lambda: Descending(TRAINING, optimiser="adam", compressed=True), 0.2),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_good_model_comes_from_a_sample_and_the_last_from_all_rows(name, monkeypatch, objective_of):
    whole, (make, choice) = objective_of(NETWORK, ROWS.inputs, ROWS.targets), LEARNERS[name]
    read, add = [], Moments.add
    monkeypatch.setattr(
        Moments, "add", lambda self, x, *rest, **more: read.append(len(x)) or add(self, x, *rest, **more)
    )
    learner = make()
    learner.absorb(len(ROWS), 1.0)
    steps = learner.train(choice, ROWS[:200], np.random.default_rng(0))
    offered = [(sum(read), whole.loss(points)) for _, points in steps]
    target = whole.floor() + 0.02 * whole.variance()
    assert min(rows for rows, loss in offered if loss <= target) == 500
    assert sum(read) < 1.3 * len(ROWS)
    np.testing.assert_allclose(learner.objective.matrix, whole.matrix, atol=1e-12)


def test_a_sample_stands_in_for_its_batch_with_the_batchs_weight(bezier_network):
    stream, points = CompressedStream(NETWORK, ROWS), np.arange(6.0) / 4
    errors = ((bezier_network((2, 1), (2, 2), points, ROWS.inputs) - ROWS.targets) ** 2).ravel()
    stream.advance(1000, 1.0, 100)
    stream.objective()
    assert stream.advance(5000, 0.5, 100) == [100, 800, 4000]
    for sample in (100, 4000):
        expected = np.average(
            [errors[:1000].mean(), errors[1000 : 1000 + sample].mean()], weights=[500, 4000]
        )
        assert stream.objective(sample).loss(points) == pytest.approx(expected)
