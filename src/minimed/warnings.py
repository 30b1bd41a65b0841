"""The warnings that a result or a comparison can carry: one table of codes and sentences, and how they are merged.

A code is part of the JSON and never changes. Its sentence may be reworded. A `Message` is the template of a sentence,
and a `Notice` is one warning: a code with its values. A value marked `:score` or `:metric` in a template is written
as the display's `Wording` says.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from string import Formatter
from typing import Any

from minimed.formatting import join_words, pluralize
from minimed.types import Notice

# Ranks. A severe warning can change the conclusion, a moderate one biases a score, and a minor one is background.
SEVERE, MODERATE, MINOR = 1, 2, 3
WARNING_RATE = 0.1  # the share of the instances from which a problem counts as common
MAX_BRIEF_WARNINGS, MAX_BRIEF_LENGTH = 3, 160


@dataclass(frozen=True)
class Message:
    """The wording of one kind of warning."""

    rank: int
    text: str  # `{figure}` marks the part that is listed for each result when warnings are merged
    severe_if_common: bool = False
    figure: str = "{figure}"  # that part's own template


class Wording(Formatter):
    """How a display writes the scores and the names of metrics in a sentence. This one is the terminal's."""

    def format_score(self, value: float) -> str:
        return f"{value:.3f}"

    def name_metric(self, name: str) -> str:
        return name

    def get_value(self, key: int | str, args: Any, kwargs: Mapping[str, Any]) -> Any:
        return kwargs.get(str(key), key)  # in "{answer_match:metric}", the key is the metric's name

    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec == "score":
            return self.format_score(value)
        return self.name_metric(value) if format_spec == "metric" else super().format_field(value, format_spec)


TERMINAL = Wording()
SCORE = "{figure:score}"


AUDIT_ADVICE = " `minimed audit` tests judges."

# The codes of the warnings that say HELM's own score misleads.
BENCHMARK_FAULTS = ("unscorable_instances", "silence_scores", "labels_of_other_rows", "codes_cut")

MESSAGES = {
    # Instances without a usable response.
    "blocked": Message(
        MODERATE, "A content filter blocked {figure} instances, which got the floor score.", severe_if_common=True
    ),
    "too_long": Message(
        MODERATE,
        "{figure} prompts were too long for the model and got the floor score. --truncate shortens notes. "
        "--ask-again retries on a longer context.",
        severe_if_common=True,
    ),
    "rejected": Message(
        MODERATE, "The server rejected {figure} prompts, which got the floor score.", severe_if_common=True
    ),
    "out_of_tokens": Message(
        MODERATE,
        "{figure} responses ran out of tokens before any answer. --max-tokens gives more, if the model's context has "
        "room.",
        severe_if_common=True,
    ),
    # Free text.
    "truncated_responses": Message(
        MODERATE, "{figure} responses were cut off by the token budget. --max-tokens raises it."
    ),
    "not_above_copying": Message(
        SEVERE, "Not clearly above copying the end of the note, whose {rouge_l:metric} is {figure}.", figure=SCORE
    ),
    "rouge_misses_text": Message(
        MODERATE,
        "ROUGE reads only the Latin script, so it does not apply to {figure} instances.",
        severe_if_common=True,
    ),
    "reference_in_prompt": Message(
        MODERATE, "The reference stands in the prompt in {figure} instances. See the report's leak-free slice."
    ),
    "bertscore_truncated": Message(MINOR, "BERTScore read only the first 512 tokens of a text in {figure} instances."),
    # Custom metrics.
    "score_never_applies": Message(
        MODERATE, "The score {figure} is not defined on these instances, so it has no mean."
    ),
    "unanswered_left_out": Message(
        MODERATE,
        "{metric} declares no scale, so it has no worst score. It leaves out the {figure} instances with no response.",
        severe_if_common=True,
    ),
    # Classification.
    "format_gap": Message(
        SEVERE,
        "Format, not knowledge, is {effect} the model. {method} It is {figure}.",
        figure="{strict:score} where {answer_match:metric} is {lenient:score}",
    ),
    "constant_answer": Message(
        MODERATE, '{figure} responses are "{answer}", so the score says little.{advice}', severe_if_common=True
    ),
    "unreadable_answers": Message(
        MODERATE,
        "{figure} responses give no answer that can be read, so the score says little.",
        severe_if_common=True,
    ),
    "below_majority": Message(
        SEVERE, "Clearly below always giving the commonest label, which scores {figure}.", figure=SCORE
    ),
    "not_above_majority": Message(
        SEVERE, "Not clearly above always giving the commonest label, which scores {figure}.", figure=SCORE
    ),
    "probabilities_withheld": Message(
        MODERATE,
        "There is no AUROC or Brier score: over a quarter of the responses have no probabilities, or do not start with "
        "an option's letter.",
    ),
    "no_probabilities": Message(
        MODERATE,
        "{figure} responses gave no option any probability. AUROC and the Brier score count them as even odds.",
        severe_if_common=True,
    ),
    "unflagged_without_probabilities": Message(
        SEVERE,
        "{figure} responses have no probabilities, so the threshold cannot decide them. They count as wrong in "
        "sensitivity and specificity, and are left out of PPV and NPV.",
    ),
    "certain_probabilities": Message(
        SEVERE,
        "In {figure} responses, every probability is 0 or 1, so AUROC and the Brier score only restate the accuracy. "
        "The server may apply the temperature first: try --param temperature=1.",
    ),
    "low_option_probability": Message(
        MODERATE, "The probabilities rest on little: {figure} of the mass fell on no option.", figure="{figure:.0%}"
    ),
    # Extraction.
    "unreadable_objects": Message(
        MODERATE,
        "{figure} responses hold no JSON object with the fields, so all their fields count as wrong. On a server, "
        "--json-schema enforces the format.",
        severe_if_common=True,
    ),
    "truncated_objects": Message(
        MODERATE,
        "{figure} responses were cut off by the token limit before their JSON object ended, so all their fields count "
        "as wrong. --max-tokens raises the limit.",
        severe_if_common=True,
    ),
    "unreadable_values": Message(
        MODERATE,
        "Some values cannot be read as their field's type, and count as wrong: {figure}. On a server, --json-schema "
        "enforces the types.",
    ),
    "values_look_absent": Message(
        MODERATE,
        'Some responses give "none" in a text field that the table leaves empty, which counts as a value: {figure}. '
        "If it means absent, list it under `absent`.",
    ),
    "fields_never_named": Message(SEVERE, "These fields are in no response, so they always count as absent: {figure}."),
    "not_above_absent": Message(
        SEVERE, 'Not clearly above answering "absent" to everything, which scores {figure}.', figure=SCORE
    ),
    # Faults of MedHELM's benchmarks.
    "unscorable_instances": Message(
        SEVERE,
        "HELM's accuracy gives 0 to {figure} instances whatever the response, so it cannot exceed {ceiling:score}. "
        "{answer_match:metric} scores them all.",
    ),
    "silence_scores": Message(
        SEVERE,
        "An empty response to everything scores {figure} on {execution_accuracy:metric}, so that score says little. "
        "{informative_accuracy:metric} covers the questions whose answer is not empty, 0 or NULL.",
        figure=SCORE,
    ),
    "refused_queries": Message(
        MODERATE, "{figure} queries tried to do more than read, or passed a limit. They were stopped, and are invalid."
    ),
    "labels_of_other_rows": Message(
        SEVERE,
        "As in HELM, {figure} prompts are scored against a label that is not their own. "
        "Leave out --subset helm to use the right labels.",
    ),
    "codes_cut": Message(
        SEVERE,
        "HELM's pattern cuts or misses {figure} reference codes. {whole_code_f1:metric} compares the whole codes.",
    ),
    # Judges.
    "jury_fallbacks": Message(
        MODERATE,
        "{figure} instances took the {floor} fallback, for no response or no valid verdict.",
        severe_if_common=True,
    ),
    "off_scale_verdicts": Message(
        SEVERE,
        "The jury's score leaves out {figure} that had a score off the scale of {low} to {high}. "
        "If the rubric means another, declare `scale` in YAML.",
    ),
    "invalid_verdicts": Message(
        MODERATE, "The judge {judge} gave {figure} verdicts that are invalid, so its view is missing there."
    ),
    "constant_judge": Message(
        MODERATE, "The judge {judge} gave {figure} responses one score, so it hardly tells them apart." + AUDIT_ADVICE
    ),
    "length_bias": Message(
        MODERATE, "The scores of {who} follow a response's length: they correlate at {figure}." + AUDIT_ADVICE
    ),
    "judges_disagree": Message(
        SEVERE, "The judges agree no better than chance: they correlate at {figure}." + AUDIT_ADVICE
    ),
    "judge_disagrees": Message(
        MODERATE,
        "The judge {judge} agrees with the others no better than chance: they correlate at {figure}." + AUDIT_ADVICE,
    ),
    "self_judging": Message(
        MODERATE, "The candidate is its own judge ({figure}), and models favour their own responses."
    ),
    # Facts and checklists.
    "unchecked_items": Message(
        MODERATE,
        "In {figure} responses, the judges left an item without a valid verdict. That counts against the response.",
        severe_if_common=True,
    ),
    "omissions_unchecked": Message(
        MODERATE,
        "With no judge and no reference, one true sentence would beat a whole note. Add --judge MODEL for omissions.",
    ),
    # Unit tests.
    "unjudged_cases": Message(
        SEVERE, "In {figure} cases with criteria, a judge gave no valid verdict. That counts as a no."
    ),
    # The sample and the data.
    "truncated_notes": Message(MODERATE, "{figure} notes were cut to {length:,} characters."),
    "limited": Message(MINOR, "Capped at {figure}: not the full benchmark."),
    "clustered": Message(MINOR, "Intervals and tests count {figure}, since rows repeat a note or share a cluster."),
    "subgroup_gap": Message(
        SEVERE,
        "There is a gap between groups: {metric:metric} is {figure}.",
        figure="{mean:score} for {group} against {rest_mean:score} for {rest}",
    ),
    "subgroups_withheld": Message(
        MODERATE, "There are no results by {figure}: a group is so small that it could identify a patient."
    ),
    "data_problem": Message(MODERATE, "{text}"),
    "benchmark_caveat": Message(MINOR, "{text}"),
    # Models and servers.
    "temperature_refused": Message(MODERATE, "{figure} refused temperature 0, so a new run may score differently."),
    "max_tokens_raised": Message(MODERATE, "{figure} refused a budget under {tokens} tokens, and was given that many."),
    # Runs of minimed 0.1.
    "outdated_responses": Message(
        SEVERE,
        "Stored responses of {figure} are from minimed 0.1, which could score its thinking as its answer. "
        "A new run folder asks it again.",
    ),
    "outdated_scores": Message(
        MODERATE,
        "Scored by minimed 0.1, which misread some thinking, letters and verdicts. `minimed score RUN` corrects that "
        "without asking the model again.",
    ),
    "other": Message(MODERATE, "{text}"),
    # Comparisons.
    "unshared_scenarios": Message(MODERATE, "Left out, as not in every run: {figure}."),
    "unshared_instances": Message(MODERATE, "Only the {figure} instances that every run has are compared."),
    "left_out": Message(MODERATE, "Left out of the comparison: {figure}."),
    "not_compared": Message(MODERATE, "Not compared, since {figure}."),
    "score_applies_unevenly": Message(
        SEVERE,
        "{metric:metric} applies to different instances in each run. Only the {figure} that have it in every run are "
        "compared, which can favour a model that avoids the others.",
    ),
    "prompts_differ": Message(MODERATE, "The prompts differ."),
    "thresholds_differ": Message(MODERATE, "The runs flag notes at different thresholds, or only some have one."),
    "trials_differ": Message(MODERATE, "The runs have different numbers of trials. Only those that all have are used."),
    "system_prompts_differ": Message(MODERATE, "The system prompts differ."),
    "parameters_differ": Message(MODERATE, "The parameters differ."),
    "json_schema_differs": Message(MODERATE, "Only some runs sent the JSON schema."),
    "clusters_differ": Message(MODERATE, "The runs have different cluster columns. This uses {first}."),
    "truncation_differs": Message(SEVERE, "The notes were cut to different lengths."),
    "option_differs": Message(MODERATE, "The runs differ in {flag}."),
    "max_tokens_differ": Message(MODERATE, "The token budgets differ."),
    "shared_responses": Message(
        SEVERE, "{figure} {share} cached responses, so this is no test of whether the model repeats itself."
    ),
    "same_run": Message(SEVERE, "{figure} are one run, which is compared with itself."),
    "same_served_model": Message(SEVERE, "{figure} are one model: their server calls both {served}."),
    "positives_differ": Message(
        SEVERE, "The runs count different classes as positive. Every figure here uses the first run's class."
    ),
    "interval_and_test_disagree": Message(
        MODERATE,
        "The interval of a difference between two runs leaves out 0, although p is not below {alpha}. "
        "The verdict follows the test, "
        "which is safer when few instances differ.",
    ),
    # The gate.
    "ungated_figure_worse": Message(
        SEVERE,
        "The new run is clearly worse in {figure}, which the gate does not check. --metric adds a figure to it.",
        figure="{metric} ({difference:+.3f})",
    ),
    "scale_needed": Message(
        SEVERE, "{figure} declares no scale, so few or equal values rule nothing out. Declare its scale."
    ),
    "gate_without_scale": Message(
        SEVERE, "{figure} declares no scale, so the gate assumes that no value can lie outside the observed range."
    ),
}


def make_warning(code: str, figure: str | float = "", *, is_severe: bool = False, **values: str | float) -> Notice:
    """Build the warning with this code. `figure` and `values` fill its sentence."""
    rank = SEVERE if is_severe else MESSAGES[code].rank
    return reword_notice(Notice(rank, "", code=code, values={"figure": figure, **values}))


def warn_if_any(code: str, count: int, total: int, **values: str | float) -> Iterator[Notice]:
    """Yield a warning whose figure is "count of total", unless the count is 0."""
    if count:
        is_severe = MESSAGES[code].severe_if_common and count >= WARNING_RATE * total
        yield make_warning(code, f"{count:,} of {total:,}", is_severe=is_severe, count=count, total=total, **values)


def reword_notice(notice: Notice, wording: Wording = TERMINAL) -> Notice:
    """Return a warning with its sentence in a wording. One that an earlier release stored keeps its sentence."""
    if not notice.values or not (message := MESSAGES.get(notice.code)):
        return notice
    before, _, after = message.text.partition("{figure}")
    opening, figure, ending = (wording.format(part, **notice.values) for part in (before, message.figure, after))
    return replace(notice, opening=opening, figure=figure, ending=ending)


def sort_warnings(warnings: Iterable[Notice]) -> tuple[Notice, ...]:
    """Return the distinct warnings, the most severe first."""
    return tuple(sorted(dict.fromkeys(warnings), key=lambda warning: warning.rank))


def merge_warnings(warnings: Iterable[tuple[str, Notice]]) -> list[str]:
    """Return one sentence for all the warnings that differ only in their figure, the most severe first.

    Each warning comes with its subject: the scenario or run that it is about, or "" if it needs none.
    """
    return [_write_merged(warning, subjects) for warning, subjects in _group_warnings(warnings)]


def summarize_warnings(warnings: Iterable[tuple[str, Notice]], limit: int | None = MAX_BRIEF_WARNINGS) -> list[str]:
    """Return a short line for each of the `limit` most severe merged warnings, and one that counts the others."""
    groups = _group_warnings(warnings)
    lines = [f"Warning: {_write_brief(warning, subjects)}" for warning, subjects in groups[:limit]]
    if rest := groups[len(lines) :]:
        severe = sum(warning.rank == SEVERE for warning, _ in rest)
        more = pluralize(len(rest), "more warning") + (f" ({severe} severe)" if severe else "")
        lines.append(f"{more}: see `minimed report`, or the JSON.")
    return lines


def _write_brief(warning: Notice, subjects_by_figure: Mapping[str, list[str]]) -> str:
    """Write the merged sentence. If it is long, write that of its first subject, and count the others."""
    merged = _write_merged(warning, subjects_by_figure)
    (figure, subject), *others = ((figure, one) for figure, names in subjects_by_figure.items() for one in names)
    if len(merged) <= MAX_BRIEF_LENGTH or not others:
        return merged
    return f"{_write_merged(warning, {figure: [subject]})} Likewise for {len(others)} more."


def _group_warnings(warnings: Iterable[tuple[str, Notice]]) -> list[tuple[Notice, dict[str, list[str]]]]:
    """Return each warning without its figure, the most severe first, with the subjects of each of its figures."""
    subjects: defaultdict[Notice, dict[str, list[str]]] = defaultdict(dict)
    for subject, warning in dict.fromkeys(warnings):
        without_figure = replace(warning, figure="")
        subjects[without_figure].setdefault(warning.figure, []).append(subject)
    return [(warning, subjects[warning]) for warning in sort_warnings(subjects)]


def _write_merged(warning: Notice, subjects_by_figure: Mapping[str, list[str]]) -> str:
    """Write one sentence that gives each figure with its subjects."""
    subjects = {figure: ", ".join(filter(None, names)) for figure, names in subjects_by_figure.items()}
    if len(subjects) > 1:
        figures = join_words([f"{figure} ({names})" if names else figure for figure, names in subjects.items()])
        return warning.opening + figures + warning.ending
    ((figure, names),) = subjects.items()
    text = warning.opening + figure + warning.ending
    return f"{names}: {text}" if names else text
