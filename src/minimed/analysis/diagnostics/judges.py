"""Signs, in an ordinary run, that a jury's scores do not measure the replies."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from minimed.analysis.diagnostics.messages import MODERATE, SEVERE
from minimed.formatting import join_words
from minimed.judges.rubric import Rubric
from minimed.stats.agreement import compute_spearman
from minimed.store.results import JuryStats, Notice, Record


def describe_failed_judge(name: str, causes: Counter[str], rubric: Rubric) -> str:
    tally = ", ".join(f"{n:,} {cause}" for cause, n in causes.most_common())
    cure = _suggest_fix(causes.most_common(1)[0][0], rubric)
    return f"The judge {name} gave no valid verdict ({tally}). {cure}. The replies so far are kept."


def _suggest_fix(cause: str, rubric: Rubric) -> str:
    if cause == "out_of_tokens":
        return "Its budget is too small: raise its max_tokens in a jury file"
    if cause == "too_long":
        return "Its context is too short: give it a longer one, or choose another judge"
    if rubric.is_custom and cause == "missing_field":
        return (
            f"Its verdicts lack the rubric's axes, {join_words(rubric.axes)}: "
            "ask for a score and an explanation on each, "
            "or declare your own `axes` in a YAML rubric"
        )
    if rubric.is_custom and cause == "bad_score":
        low, high = rubric.scale
        return (
            f"Its scores are off the rubric's scale, {low} to {high}: ask for that, or declare `scale` in a YAML rubric"
        )
    if rubric.is_custom and cause == "no_json" and not rubric.json_ending:
        return "The rubric is a whole prompt: check that it asks for a JSON object with a score for each axis"
    if cause == "bad_score":
        return "It does not keep to the scale: choose another judge"
    return "Choose another judge"


FEWEST_ALIKE, FEWEST_CORRELATED = 10, 20  # graded replies
NEARLY_ALL = 0.9
SURE = 2.33  # standard errors, which judges who grade at random exceed once in a hundred runs
FAIR, WEAK, STRONG = 0.4, 0.2, 0.6  # correlations
ADVICE = " `minimed audit` tests judges."

Grades = Mapping[str, float]  # of one reply, by judge


def find_jury_warnings(jury: JuryStats, records: Sequence[Record]) -> Iterator[Notice]:
    graded = [(len(record.response), grades) for record in records if (grades := record.grades)]
    names = [judge.name for judge in jury.judges]
    rank = SEVERE if len(names) == 1 else MODERATE
    varying, swayed = [], False
    for name in names:
        own = [(length, grades[name]) for length, grades in graded if name in grades]
        commonest = max(Counter(grade for _, grade in own).values(), default=0)
        if len(own) >= FEWEST_ALIKE and commonest >= NEARLY_ALL * len(own):
            ending = f" replies one score, so it hardly tells them apart.{ADVICE}"
            yield Notice(rank, f"The judge {name} gave ", f"{commonest:,} of {len(own):,}", ending)
            continue
        varying.append(name)
        if _is_strong(rho := compute_spearman(own), len(own)):
            swayed = True
            yield _on_length(rank, f"the judge {name}", rho)
    if not swayed and len(names) > 1 and _is_strong(jury.length_correlation, len(graded)):
        yield _on_length(SEVERE, "the jury", jury.length_correlation)
    yield from _on_chance(varying, [grades for _, grades in graded])


def _is_strong(rho: float | None, n: int) -> bool:
    return n >= FEWEST_CORRELATED and abs(rho or 0) >= STRONG


def _on_length(rank: int, who: str, rho: float | None) -> Notice:
    return Notice(rank, f"The scores of {who} follow a reply's length: they correlate at ", f"{rho:.2f}", f".{ADVICE}")


def _on_chance(names: Sequence[str], replies: Sequence[Grades]) -> Iterator[Notice]:
    """By rank correlation, since a harsh and a lenient judge who order the replies alike do agree."""
    pairs = {}
    for a, b in combinations(names, 2):
        both = [(grades[a], grades[b]) for grades in replies if a in grades and b in grades]
        if len(both) >= FEWEST_CORRELATED:
            pairs[a, b] = compute_spearman(both) or 0.0, len(both)
    if figure := _at_chance(list(pairs.values()), FAIR):
        yield Notice(SEVERE, "The judges agree no better than chance: they correlate at ", figure, f".{ADVICE}")
        return
    for name in names:
        if figure := _at_chance([found for pair, found in pairs.items() if name in pair], WEAK):
            opening = f"The judge {name} agrees with the others no better than chance: they correlate at "
            yield Notice(MODERATE, opening, figure, f".{ADVICE}")


def _at_chance(correlations: Sequence[tuple[float, int]], enough: float) -> str:
    """Takes each with its n. Gives their mean in words, unless it is high enough or surely above 0."""
    if not correlations:
        return ""
    mean = fmean(rho for rho, _ in correlations)
    error = math.sqrt(sum(1 / (n - 1) for _, n in correlations)) / len(correlations)
    return f"{mean:.2f}" if mean < min(enough, SURE * error) else ""
