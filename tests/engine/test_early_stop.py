import pytest

from minimed.engine.early_stop import compute_send_limit


@pytest.mark.parametrize(
    ("state", "budget"),
    [
        ({"judge_backlogs": []}, 500),  # every judge has given a valid verdict
        ({}, 8),
        ({"to_judge": 1000}, 50),
        ({"in_flight": 3, "judge_backlogs": [1, 4]}, 1),
        ({"judge_backlogs": [9]}, 0),
        ({"unsent": 2}, 2),
        ({"next_is_judged": False}, 500),  # holding back would prove no judge
        ({"next_is_judged": False, "judge_backlogs": [5]}, 3),
    ],
)
def test_the_candidate_stays_close_to_a_judge_that_is_not_yet_proven(state, budget):
    start = {"unsent": 500, "in_flight": 0, "judge_backlogs": [0], "to_judge": 100, "next_is_judged": True}
    assert compute_send_limit(**start | state) == budget
