import random

import pytest
from kit import day_of, grading, notes_folder, tagged

import minimed


def model(prompt):
    return "Rest. " * random.Random(f"length {day_of(prompt)}").randint(1, 50)


def careful(seed, harshness=0):
    def judge(prompt):
        quality = 1 + day_of(prompt) % 4 + random.Random(f"{seed} {prompt}").random() * 2
        return grading(max(1, int(quality) - harshness))

    return judge


def at_random(seed):
    return lambda prompt: grading(random.Random(f"{seed} {prompt}").randint(1, 5))


def constant(prompt):
    return grading(4)


def by_length(prompt):
    return grading(1 + len(tagged(prompt, "reply")) // 65)


def judged(judges, candidate=model, **options):
    return minimed.evaluate("mtsamples_replicate", candidate, data="notes", judges=judges, metrics="jury", **options)


@pytest.mark.parametrize(
    ("judges", "says"),
    [
        ([at_random(1), at_random(2), at_random(3)], "The judges agree no better than chance"),
        ([careful(1), careful(2), at_random(3)], "agrees with the others no better than chance"),
        ([careful(1), careful(2), constant], "gave 60 of 60 responses one score"),
        ([by_length], "follow a response's length"),
    ],
)
def test_a_jury_that_does_not_measure_the_replies_gets_one_warning(judges, says):
    notes_folder(60)
    (warning,) = judged(judges).results[0].warnings
    assert says in warning


def test_judges_who_order_replies_alike_get_no_warning_however_harsh_one_is():
    notes_folder(60)
    assert not judged([careful(1), careful(2), careful(3, harshness=2)]).results[0].warnings


def test_a_models_own_empty_responses_count_against_it_in_a_comparison():
    notes_folder(30)

    def judge(prompt):
        return grading(5 if "Good" in prompt else 4)

    patchy = judged(judge, lambda prompt: "" if day_of(prompt) % 2 else "Good.", out="patchy")
    steady = judged(judge, lambda prompt: "Fair.", out="steady")
    graded = patchy.results[0].slices["graded"]
    assert (graded.n, graded.metrics["jury"].mean, patchy.results[0].metrics["jury"].mean) == (15, 5, 3)
    (pair,) = minimed.compare(patchy, steady).comparisons
    assert (pair.n, pair.difference, pair.verdict) == (30, 1, "better")
