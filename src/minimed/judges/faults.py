"""Why a judge gives no valid verdict: its budget, the rubric or the judge itself."""

from collections import Counter

from minimed.formatting import join_words
from minimed.judges.rubric import Rubric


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
