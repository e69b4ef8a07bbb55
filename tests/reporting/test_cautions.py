import pandas as pd
import pytest

from qmlbench.reporting.pages.cautions import cautions
from qmlbench.reporting.view import SuiteView


def warned(**columns):
    calm = {"stage": "score", "status": "ok", "dataset": "d", "role": "quantum", "candidates": 20}
    trials = pd.DataFrame(calm | {"method": ["q", "q", "q", "c"]} | columns)
    view = SuiteView(
        name="s", spec={"verdicts": [{"stage": "score"}]}, datasets={}, trials=trials, arrays=dict
    )
    return list(cautions(view))


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"concentrated": [True, True, False, None]}, "concentrated for q on d."),
        ({"at_grid_edge": ["", "", "", "C"]}, "edge of its grid for c on d."),
        ({"candidates": [20, 20, 20, 5]}, "q tried 20 candidates, but c 5."),
    ],
)
def test_each_warning_names_where_it_applies(columns, words):
    (warning,) = warned(**columns)
    assert words in warning


def test_a_shortlist_is_no_unequal_budget():
    assert warned(candidates=[20, 20, 20, 5], shortlisted=[None, None, None, True]) == []


def test_an_odd_repeat_is_no_warning():
    assert warned(concentrated=[True, False, False, None], at_grid_edge=["C", "", "", None]) == []
