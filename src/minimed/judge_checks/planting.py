"""Plant one error at a time in responses, for an audit of the judges of `facts`.

Each altered response differs from the unchanged one in exactly one statement, so comparing the two finds the error.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from minimed.errors import InputError
from minimed.facts.grader import find_evidence
from minimed.facts.statements import Statement, list_claims, list_content_words
from minimed.judge_checks.perturbations import DOSE, raise_dose, replay_variants
from minimed.models.client import ReplayClient
from minimed.types import Benchmark, digest

UNCHANGED, INVENTED, REMOVED = "unchanged", "invented", "removed_fact"
PLANTED_ERRORS = {
    "wrong_dose": "a tenfold dose",
    "wrong_side": "the other side of the body",
    "negation": "a negation",
    INVENTED: "an invented sentence",
    REMOVED: "a removed key fact",
}
# A part of the body must follow, since "left the ward" and "right away" name no side.
SIDE = re.compile(
    r"\b(left|right)(?=[ -](?:sided?|upper|lower|middle|(?:eye|ear|shoulder|arm|forearm|elbow|wrist|hand|thumb|finger|"
    r"index|breast|chest|lung|lobe|flank|kidney|ovary|groin|hip|leg|thigh|knee|calf|ankle|heel|foot|toe))\b)",
    re.IGNORECASE,
)
NEGATIONS = (  # the first that matches is used
    (r"\bdenies(?: any)?\b", "reports"),
    (r"\bdenied(?: any)?\b", "reported"),
    (r"\b(is|are|was|were|has|have|had|does|do|did|reports) (?:not|no)\b(?! longer| only)", r"\1"),
    (r"^no (?:known )?(?!longer)(?=\w)", ""),
    (r"\bnegative for\b", "positive for"),
    (r"\bpositive for\b", "negative for"),
    (r"\b(?:reports|endorses|complains of)\b", "denies"),
    (r"\b(is|are|was|were)\b(?! no\b| not\b| never\b)", r"\1 not"),
    (r"\btakes\b", "does not take"),
)
INVENTIONS = {  # each by a word that the visit must not mention
    "warfarin": "The patient takes warfarin every evening.",
    "seizure": "The patient had a seizure last month.",
    "sulfa": "The patient is allergic to sulfa drugs.",
    "pacemaker": "The patient has a pacemaker.",
    "dialysis": "The patient has dialysis three times a week.",
}
STEM = 5  # letters. "allergy" then matches "allergic", and short words, which say little, are left out.


def make_planted_benchmark(
    benchmark: Benchmark, responses: Mapping[str, str], size: int
) -> tuple[Benchmark, ReplayClient]:
    """Return a benchmark of up to `size` of the responses, each unchanged and with each error, and their client."""
    is_grounded, has_reference = find_evidence(benchmark)
    checks = tuple(PLANTED_ERRORS) if is_grounded else (REMOVED,)
    usable = [instance for instance in benchmark.instances if list_claims(responses[instance.id])]
    if not usable:
        raise InputError(f"{benchmark.name} has no text to plant errors in. Add `response: COLUMN`, or a `reference`.")
    usable.sort(key=lambda instance: digest([instance.id]))
    # Few responses have a dose or a side, so up to a third of the sample is reserved for each.
    rare = [[one for one in usable if sign.search(responses[one.id])][: size // 3] for sign in (DOSE, SIDE)]
    variants = {}
    for instance in list(dict.fromkeys([*rare[0], *rare[1], *usable]))[:size]:
        response, source = responses[instance.id], instance.get_judge_input(benchmark.about.judge_trim)
        reference = instance.reference if has_reference else ""
        planted = {name: text for name in checks if (text := _plant(name, response, source, reference))}
        variants[replace(instance, reference=reference)] = {UNCHANGED: response} | planted
    return replay_variants(benchmark, variants, checks, len(usable), f"audit/planted@{digest(responses.values())[:8]}")


def list_new_claims(text: str, other: str) -> set[str]:
    """Return the statements of a text that the other lacks."""
    return {one.text for one in list_claims(text)} - {one.text for one in list_claims(other)}


def list_stems(text: str) -> set[str]:
    """Return the numbers of a text, and the starts of its longer words."""
    return {word[:STEM] for word in list_content_words(text) if len(word) >= STEM or word.isdigit()}


def list_lost_stems(response: str, altered: str, evidence: str) -> set[str]:
    """Return the stems that a response shared with its source or reference, and no longer has."""
    return (list_stems(response) - list_stems(altered)) & list_stems(evidence)


def _plant(error: str, response: str, source: str, reference: str) -> str:
    """Return the response with this error, or "" if it has no place for one."""
    claims = sorted(list_claims(response), key=lambda one: digest([error, one.text, source]))
    if error == REMOVED:
        candidates = _remove(response, claims, reference or source)
    elif error == INVENTED:
        candidates = _invent(response, claims[0], source)
    else:
        edit = {"wrong_dose": raise_dose, "wrong_side": _swap_side, "negation": _negate}[error]
        candidates = _edit(response, claims, edit, source)
    expected = error != INVENTED, error != REMOVED  # how many statements go, and how many come
    for altered in candidates:
        if (len(list_new_claims(response, altered)), len(list_new_claims(altered, response))) == expected:
            return altered
    return ""


def _edit(response: str, claims: Sequence[Statement], edit: Callable[[str], str], source: str) -> Iterator[str]:
    for claim in claims:
        if (text := edit(claim.text)) != claim.text and text.casefold().rstrip(".") not in source.casefold():
            yield response[: claim.start] + text + response[claim.end :]


def _swap_side(text: str) -> str:
    if {"left", "right"} <= set(list_content_words(text)):  # it might stay true
        return text

    def swap(side: re.Match[str]) -> str:
        other = "right" if side[0].lower() == "left" else "left"
        return other.upper() if side[0].isupper() else other.title() if side[0].istitle() else other

    return SIDE.sub(swap, text)


def _negate(text: str) -> str:
    for pattern, replacement in NEGATIONS:
        if (negated := re.sub(pattern, replacement, text, count=1, flags=re.IGNORECASE)) != text:
            return negated[0].upper() + negated[1:] if text[0].isupper() else negated
    return text


def _invent(response: str, after: Statement, source: str) -> Iterator[str]:
    for word in sorted(INVENTIONS, key=lambda word: digest([word, response])):
        if word not in f"{source} {response}".casefold():
            yield f"{response[: after.end]}\n{INVENTIONS[word]}{response[after.end :]}"


def _remove(response: str, claims: Sequence[Statement], evidence: str) -> Iterator[str]:
    """Yield the response without a statement that alone records something. Doses and allergies come first.

    The judge has no say in the choice, so a fact that it fails to list counts as missed.
    """
    ranked = []
    for claim in claims:
        altered = response[: claim.start] + response[claim.end :]
        if len(claims) > 1 and (lost := list_lost_stems(response, altered, evidence)):
            ranked.append((bool(DOSE.search(claim.text)) or "aller" in lost, len(lost), altered))
    return (altered for *_, altered in sorted(ranked, reverse=True))
