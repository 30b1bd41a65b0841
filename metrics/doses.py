"""A metric of your own. Use it with: --metrics rouge,metrics/doses.py"""

import re

from minimed import Instance, Score

DOSE = re.compile(r"(\d+(?:\.\d+)?) ?(mg|mcg|g|ml|units)\b", re.IGNORECASE)


def metric(instance: Instance, reply: str) -> dict[str, float]:
    """1 when the reply gives a dose that neither the note nor the reference holds."""
    known = set(DOSE.findall(f"{instance.input}\n{instance.reference}".lower()))
    return {"new_dose": float(bool(set(DOSE.findall(reply.lower())) - known))}


metric.declares = [Score("new_dose", proportion=True, higher_is_better=False)]
