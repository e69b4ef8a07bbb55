from functools import partial
from operator import truediv

import pytest

from qmlbench.backends import threads


@pytest.mark.parametrize("count", [1, 3])
def test_jobs_give_their_results_in_order_and_a_failure_is_raised(count, monkeypatch):
    monkeypatch.setattr(threads, "_count", count)
    jobs = [partial(truediv, 1, divisor) for divisor in range(1, 50)]
    assert threads.call_all(jobs) == [1 / divisor for divisor in range(1, 50)]
    assert threads.call_all([]) == []
    with pytest.raises(ZeroDivisionError):
        threads.call_all([*jobs, partial(truediv, 1, 0), *jobs])
