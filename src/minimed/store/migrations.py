"""Bring what earlier releases stored up to date, as it is read. The files themselves are never changed.

Every reader in this package passes its JSON through here. The constants record what was true of an old release, so
they stay as they are when the rest of the code changes.
"""

import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from minimed.errors import InputError
from minimed.store.parameters import format_parameters, hide_parameters
from minimed.store.results import Result
from minimed.types import Completion, digest, find_yes_option, is_any_label_rare
from minimed.warnings import MODERATE, make_warning

Json = dict[str, Any]


def reject_newer_format(path: Path, stored: int, current: int, advice: str = "Upgrade to open it.") -> None:
    """Raise InputError if a file's format version is one that this release does not know."""
    if stored > current:
        raise InputError(f"{path}: written by a newer minimed. {advice}")


def upgrade_summary(summary: Json) -> Json:
    """Fill in the fields that an older summary.json lacks."""
    if _is_version_0_1(summary["version"]):
        _upgrade_0_1_summary(summary)
    model = summary["model"]
    model.setdefault("execution_id", digest([summary])[:16])
    model.setdefault("is_trivial", model["name"].startswith("baseline/"))
    _add_warning_codes(summary)
    upgrade_results(summary)
    return summary


def upgrade_results(stored: Json) -> Json:
    """Fill in the fields that the results of an older summary or baseline lack."""
    for result in (*stored["results"], *stored["means"]):
        _hide_stored_parameters(result)
        _add_warning_codes(result)
        result["about"].setdefault("task", _infer_task_name(result))
        result["about"].setdefault("protocol", "helm")
        result["about"].setdefault("has_rare_label", _infer_rare_label(result))
        if jury := result.get("jury"):
            jury.setdefault("rubric_source", jury["rubric"].partition("@")[0])
    return stored


def _infer_rare_label(result: Json) -> bool:
    """Return whether a label is rare among a result's instances, unless each has options of its own."""
    about, confusion = result["about"], (result.get("choice") or {}).get("confusion", {})
    have_one_meaning = about.get("positive") or about.get("classes") or any(result.get("choices", {}).values())
    counts = {label: sum(answers.values()) for label, answers in confusion.items()}
    return bool(have_one_meaning) and is_any_label_rare(counts, about.get("positive", ""))


def _hide_stored_parameters(result: Json) -> None:
    """Hide the parameters' values, which releases up to 7dce956 stored in the description and the signature."""
    stored = result["about"].get("parameters", {})
    hidden = result["about"]["parameters"] = hide_parameters(stored)
    for (name, old), new in zip(format_parameters(stored).items(), format_parameters(hidden).values(), strict=True):
        result["signature"] = result["signature"].replace(f",{name}={old}", f",{name}={new}")


def _infer_task_name(result: Json) -> str:
    """Return the task type of a result that was stored before task types had names.

    A baseline file keeps a multiple-choice result's statistics (`choice`), but not its options (`choices`).
    """
    if result["about"].get("classes"):
        return "error_detection"
    return "multiple_choice" if result.get("choices") or result.get("choice") else "free_text"


def upgrade_record(record: Json, result: Result, version: str) -> Json:
    """Fill in the fields that an older line of instances.jsonl lacks. `result` is the upgraded one of its scenario."""
    record.setdefault("options", result.choices)
    if result.about.checks and "metadata" not in record:  # an audit kept these in the id alone
        variant, _, instance = record["id"].partition(":")
        record["metadata"] = {"variant": variant, "instance": instance}
    if _is_version_0_1(version):
        record["positive"] = result.about.positive
        if result.scenario == "shc_sequoia_med":  # its repeated rows differ only by the counter in their prompts
            record["cluster"] = digest([re.sub(r"\d+", "", record["prompt"], count=1)])[:16]
    return record


def parse_completion(stored: Json) -> Completion:
    """Build a Completion from the journal or the cache. Missing fields get defaults, and unknown ones are ignored."""
    known = {field.name: stored[field.name] for field in fields(Completion) if field.name in stored}
    known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
    return Completion(**known)


def is_outdated(model: str, completion: Completion) -> bool:
    """Return whether this is a local model's response from version 0.1.

    That version lost thinking tags, and could run on past the end of a turn. It stored no token counts and no dates.
    """
    is_from_0_1 = completion.output_tokens is None and not completion.date
    return is_from_0_1 and model.startswith("hf/") and completion.status in ("ok", "empty")


# Warnings had no codes up to release 3a781e3. Each is recognised by words that only its sentence had.
WARNING_CODES = {
    "A content filter blocked": "blocked",
    "prompts were too long": "too_long",
    "The server rejected": "rejected",
    "ran out of tokens before": "out_of_tokens",
    "cut off by the token budget": "truncated_responses",
    "ROUGE reads only": "rouge_misses_text",
    "The reference stands in the prompt": "reference_in_prompt",
    "BERTScore read only": "bertscore_truncated",
    "Format, not knowledge": "format_gap",
    ' replies are "': "constant_answer",
    "no answer that can be read": "unreadable_answers",
    "Clearly below always giving": "below_majority",
    "Not clearly above always giving": "not_above_majority",
    "gave no option any probability": "no_probabilities",
    "The probabilities rest on little": "low_option_probability",
    "fallback, for no reply": "jury_fallbacks",
    "a score off the scale": "off_scale_verdicts",
    "verdicts that are invalid": "invalid_verdicts",
    "hardly tells them apart": "constant_judge",
    "follow a reply's length": "length_bias",
    "The judges agree no better": "judges_disagree",
    "agrees with the others no better": "judge_disagrees",
    "which counts twice": "duplicate_judges",
    "is its own judge": "self_judging",
    "notes were cut to": "truncated_notes",
    "Capped at": "limited",
    "Intervals and tests count": "clustered",
    "a gap between groups": "subgroup_gap",
    "far too few prompt tokens": "truncated_prompts",
    "name more than one model": "served_model_changed",
    "refused temperature 0": "temperature_refused",
    "refused a budget under": "max_tokens_raised",
    "are from minimed 0.1": "outdated_responses",
}


def _add_warning_codes(owner: Json) -> None:
    """Give a code to each warning of a summary or a result that has none."""
    for notice in owner.get("notices", ()):
        text = notice["opening"] + notice.get("ending", "")  # the sentence without its varying figure
        notice.setdefault("code", next((code for words, code in WARNING_CODES.items() if words in text), "other"))


# Version 0.1 (release a0e2c03) stored nothing about its five benchmarks, or about what its scores mean.
MEDHELM_CREDIT = "The built-in benchmarks and their prompts are MedHELM's (Bedi et al., 2025)."
MTSAMPLES_COMMITS = ("c4c252443fa9c52afb6960f53e51be278639bea2", "ebc104a4f96c5b7602242f301e081e9934a23344")
MTSAMPLES_CREDIT = "The public notes come from MTSamples (mtsamples.com)."
MTSAMPLES_CAVEAT = "The MTSamples notes have been on the open web for years, so any model may have trained on them."
HELM_RUBRIC_HASHES = {
    "mtsamples_procedures": "660255b4da5a6f706b32cd195c55ba2f408da751dca9f82fec51cfe2ba7114f8",
    "mtsamples_replicate": "56d1e21061592d4b1ddf39209d2a2d8b98ad6670cf80444c3d994e464129ee89",
}
BENCHMARKS = (*HELM_RUBRIC_HASHES, "shc_bmt_med", "shc_sequoia_med", "clear")
JURY_AXES, JURY_SCALE = ("accuracy", "completeness", "clarity"), (1, 5)
BUILT_IN_SCORE = {"scale": (0, 1), "higher_is_better": True, "proportion": False, "kind": "built_in"}
SCORES: dict[str, Json] = {  # how each differs from BUILT_IN_SCORE
    "jury": {"scale": JURY_SCALE, "kind": "jury", "prominence": "main"},
    "exact_match": {
        "proportion": True,
        "prominence": "main",
        "method": "exact_match takes only the bare answer, such as a capital letter.",
    },
    "answer_match": {"proportion": True},
    "rouge_1": {},
    "rouge_2": {},
    "rouge_l": {"prominence": "main"},
    "bertscore_p": {"prominence": "detail"},
    "bertscore_r": {"prominence": "detail"},
    "bertscore_f": {
        "prominence": "main",
        "method": "BERTScore used layer 5 of distilbert-base-uncased, with no idf and no rescaling.",
    },
}
# Version 0.1 began a warning about a table with its path, as in "notes/t.csv: not UTF-8". That must not reach a report.
PATH_IN_WARNING = re.compile(r"^(?!\d[\d,]* notes?:).*: (?=not UTF-8|Excel probably cut)", re.DOTALL)


def _is_version_0_1(version: str) -> bool:
    return version.startswith("0.1.")


def _upgrade_0_1_summary(summary: Json) -> None:
    """Upgrade each result, and warn of the faults that version 0.1 had."""
    for result in (*summary["results"], *summary["means"]):
        _upgrade_0_1_result(result)
    summary["notices"] = [*_make_notices(summary), asdict(make_warning("outdated_scores"))]
    model = summary["model"]
    if model["name"].startswith("hf/"):
        model["outdated"] = sum(result["n"] for result in summary["results"])
        summary["notices"].insert(0, asdict(make_warning("outdated_responses", model["name"])))


def _upgrade_0_1_result(result: Json) -> None:
    """Add what the result's scores mean, its jury's axes and scale, and the description of its benchmark."""
    result["declared"] = {
        name: {"name": name, **(BUILT_IN_SCORE | SCORES[name] if name in SCORES else {})} for name in result["metrics"]
    }
    result["notices"] = _make_notices(result)
    if result.get("jury"):
        result["jury"] |= {"axes": JURY_AXES, "scale": JURY_SCALE}
    about = result["about"]
    about["warnings"] = [PATH_IN_WARNING.sub("The table: ", warning) for warning in about["warnings"]]
    about["positive"] = about.get("positive") or find_yes_option(result.get("choices", {}))
    if not about.get("credit"):
        about |= _describe_0_1_benchmark(result["scenario"], about["commit"])


def _describe_0_1_benchmark(scenario: str, commit: str) -> Json:
    """Return the fields of `About` that describe a benchmark."""
    name, _, condition = scenario.partition(":condition=")
    about: Json = {"credit": [MEDHELM_CREDIT] if name in BENCHMARKS else []}
    if name == "clear":
        about |= {"group": name, "part": condition, "positive": "A"}
    if name in HELM_RUBRIC_HASHES:
        about["helm_rubric"] = f"{name}_annotator.py", HELM_RUBRIC_HASHES[name]
    if commit in MTSAMPLES_COMMITS:
        about["credit"].append(MTSAMPLES_CREDIT)
        about |= {"source": "MTSamples notes", "caveats": [MTSAMPLES_CAVEAT]}
    return about


def _make_notices(owner: Json) -> list[Json]:
    """Turn the plain sentences of a summary or a result into moderate warnings."""
    return [{"rank": MODERATE, "opening": text} for text in owner["warnings"]]
