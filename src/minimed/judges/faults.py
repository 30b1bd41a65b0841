"""Why a judge gives no valid verdict, and what to do about it."""

from collections import Counter

CURES = {
    "out_of_tokens": "Its budget is too small: raise its max_tokens in a jury file",
    "too_long": "Its context is too short: give it a longer one, or choose another judge",
    "missing_field": "Its verdicts lack the rubric's axes: check that the rubric asks for them",
    "bad_score": "Its scores are off the rubric's scale: check that the rubric asks for that scale",
}


def useless_judge(name: str, causes: Counter[str]) -> str:
    tally = ", ".join(f"{n:,} {cause}" for cause, n in causes.most_common())
    cure = CURES.get(causes.most_common(1)[0][0], "Choose another judge")
    return f"The judge {name} gave no valid verdict ({tally}). {cure}. The replies so far are kept."
