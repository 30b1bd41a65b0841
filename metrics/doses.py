"""A metric of your own. Use it with: --metrics rouge,metrics/doses.py"""

import re

from minimed import Grade, Instance, Score

DOSE = re.compile(r"(\d+(?:\.\d+)?) ?(mg|mcg|g|ml|units)\b", re.IGNORECASE)


def metric(instance: Instance, response: str) -> Grade:
    """Score 1 if the response gives a dose that neither the note nor the reference has, and name those doses."""
    known = find_doses(f"{instance.input}\n{instance.reference}")
    new = [dose for dose in find_doses(response) if dose not in known]
    details = f"Not in the note or the reference: {', '.join(new)}" if new else ""
    return Grade(scores={"new_dose": float(bool(new))}, details=details)


metric.declares = [Score("new_dose", proportion=True, higher_is_better=False)]


def find_doses(text: str) -> list[str]:
    """Return the distinct doses in a text, such as "40 mg", in the order in which they appear."""
    return list(dict.fromkeys(f"{amount} {unit.lower()}" for amount, unit in DOSE.findall(text)))
