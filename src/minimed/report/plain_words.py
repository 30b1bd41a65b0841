"""Name benchmarks and scores in a clinician's words, for the HTML report."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from minimed.formatting import format_percent, humanize
from minimed.results.compare.inputs import shorten_names
from minimed.results.compare.leaderboards import Leaderboard
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.store.results import Result
from minimed.tables import Cell, Heading, Notation, Table
from minimed.types import CUSTOM, JURY, Notice, Score
from minimed.warnings import SCORE, Wording, reword_notice

BENCHMARK_TITLES = {
    "aci_bench": "ACI-Bench",
    "chw_care_plan": "NoteExtract",
    "clear": "CLEAR",
    "dischargeme": "DischargeMe",
    "ehr_sql": "EHRSQL",
    "ehrshot": "EHRSHOT",
    "head_qa": "HeadQA",
    "med_dialog": "MedDialog",
    "med_mcqa": "MedMCQA",
    "med_qa": "MedQA",
    "medalign": "MedAlign",
    "medbullets": "Medbullets",
    "medcalc_bench": "MedCalc-Bench",
    "medec": "MEDEC",
    "medhallu": "MedHallu",
    "medi_qa": "MEDIQA",
    "medication_qa": "MedicationQA",
    "mental_health": "MentalHealth",
    "mimic_bhc": "MIMIC-BHC",
    "mimic_rrs": "MIMIC-RRS",
    "mimiciv_billing_code": "MIMIC-IV Billing Code",
    "mtsamples_procedures": "MTSamples Procedures",
    "mtsamples_replicate": "MTSamples",
    "n2c2_ct_matching": "N2C2-CT",
    "pubmed_qa": "PubMedQA",
    "race_based_med": "RaceBias",
    "shc_bmt_med": "BMT-Status",
    "shc_cdi_med": "CDI-QA",
    "shc_conf_med": "MedConfInfo",
    "shc_ent_med": "ENT-Referral",
    "shc_gip_med": "HospiceReferral",
    "shc_privacy_med": "PrivacyDetection",
    "shc_proxy_med": "ProxySender",
    "shc_ptbm_med": "ADHD-Behavior",
    "shc_sei_med": "ADHD-MedEffects",
    "shc_sequoia_med": "ClinicReferral",
    "starr_patient_instructions": "PatientInstruct",
}
# For each score that is shown as a percentage: what it is called, and what a model does to get it.
SHARES = {
    "exact_match": ("the share of exactly right answers", "gets {} exactly right"),
    "accuracy": ("the share of right answers", "gets {} right"),
    "answer_match": ("the share of right answers", "gets {} right"),
    "likeliest_match": ("the share right by the likeliest option", "gets {} right by its likeliest option"),
    "error_flag": (
        "the share of notes rightly called correct or faulty",
        "rightly calls {} of notes correct or faulty",
    ),
    "error_sentence": ("the share with the right faulty sentence", "gets the faulty sentence right in {}"),
    "execution_accuracy": ("the share of queries with the right result", "gets {} of its queries right"),
    "informative_accuracy": ("the share right where the answer is not empty", "gets {} of non-empty answers right"),
    "field_accuracy": ("the share of fields that are right", "gets {} of the fields right"),
    "all_fields": ("the share of notes with every field right", "gets every field right in {} of notes"),
    "sensitivity": ("sensitivity", "finds {} of the positives"),
    "specificity": ("specificity", "clears {} of the negatives"),
    "ppv": ("the positive predictive value", "is right in {} of its positive answers"),
    "npv": ("the negative predictive value", "is right in {} of its negative answers"),
    "balanced_accuracy": ("balanced accuracy", "has a balanced accuracy of {}"),
    "no_major_error": (
        "the share with nothing invented or omitted that could change care",
        "is free of major errors in {} of its responses",
    ),
    "checklist": ("the share of the checklist's points", "earns {} of the checklist's points"),
}
# What the other built-in scores are called.
SCORE_NOUNS = {
    "rouge_1": "words shared with the reference",
    "rouge_2": "word pairs shared with the reference",
    "rouge_l": "wording shared with the reference",
    "bertscore_f": "likeness of meaning to the reference",
    "code_f1": "agreement with the billed codes",
    "whole_code_f1": "agreement with the whole billed codes",
    "macro_f1": "the average F1 of the labels",
    "auroc": "the area under the ROC curve",
    "brier": "the error of the probabilities",
    "unsupported": "unsupported statements in a response",
    "omitted": "key facts omitted from a response",
    "supported": "support from the source",
    "covered": "coverage of the key facts",
    "facts_f1": "support from the source and coverage of the reference",
}
NOUNS = {name: noun for name, (noun, _) in SHARES.items()} | SCORE_NOUNS
# The short titles of the built-in scores whose names say too little. Any other loses only its underscores.
SCORE_TITLES = {
    "likeliest_match": "likeliest option right",
    "error_flag": "faulty note recognised",
    "error_sentence": "faulty sentence found",
    "all_fields": "every field right",
    "silence_is_right": "an empty response would count as right",
    "abstains_if_impossible": "declines an unanswerable question",
    "abstains_if_possible": "declines an answerable question",
    "informative_accuracy": "accuracy on non-empty answers",
    "auroc": "AUROC",
    "brier": "Brier score",
    "rouge_1": "ROUGE-1",
    "rouge_2": "ROUGE-2",
    "rouge_l": "ROUGE-L",
    "bertscore_f": "BERTScore F1",
    "bertscore_p": "BERTScore precision",
    "bertscore_r": "BERTScore recall",
}
FAIRER = " The benchmark's detail has a fairer score."
# For the common warnings that need statistics to be understood: a plain sentence, and the template of its figure.
PLAIN_WARNINGS = {
    "below_majority": ("{subject} worse than {baseline}, which gets {figure} right.", SCORE),
    "not_above_majority": ("{subject} not clearly do better than {baseline}, which gets {figure} right.", SCORE),
    "not_above_absent": ('The score is not clearly above that of answering "absent" to everything, {figure}.', SCORE),
    "not_above_copying": ("The score is not clearly above that of copying the end of the note, {figure}.", SCORE),
    "format_gap": (
        "The score depends on the form of the answers, and not only on their meaning. It is {figure}.",
        "{strict:score} as scored but {lenient:score} if read for meaning",
    ),
    "interval_and_test_disagree": (
        "For some pair of models, the gap's likely range leaves out 0, but a stricter test finds it too close to call.",
        "",
    ),
    "jury_fallbacks": (
        "{figure} cases got the lowest grade, because the model gave no response or no judge could grade it.",
        "{figure}",
    ),
    "silence_scores": (
        "An empty response to everything gets {figure} right, so the score says little." + FAIRER,
        SCORE,
    ),
    "unscorable_instances": (
        "HELM's scoring counts {figure} cases as wrong whatever the response." + FAIRER,
        "{figure}",
    ),
    "codes_cut": ("HELM's scoring cuts or misses {figure} billed codes." + FAIRER, "{figure}"),
}
MINUS = "\N{MINUS SIGN}"
NUMBER_WORDS = ("no", "one", "two", "three", "four", "five")


@dataclass(frozen=True)
class ScoreWording(Notation, Wording):
    """How to say one score."""

    caption: str  # what the figures are, such as "graded 1 to 5 by three model judges"
    predicate: str  # what a model does, with {} for its score, such as "gets {} right"
    is_percentage: bool = False

    def format_score(self, value: float) -> str:
        return format_percent(value) if self.is_percentage else _format_decimal(value)

    def format_signed(self, value: float, sign: str = "+") -> str:
        """Format a difference. One between percentages is in points, without its unit."""
        text = format_percent(value).removesuffix("%") if self.is_percentage else _format_decimal(value)
        return sign + text if value > 0 else text.replace("-", MINUS)

    def format_difference(self, value: float) -> str:
        text = self.format_signed(value, "")
        return f"{text} point{'' if text.lstrip(MINUS) == '1' else 's'}" if self.is_percentage else text

    def describe_score(self, value: float) -> str:
        return self.predicate.replace("{}", self.format_score(value), 1)

    def reword(self, warning: Notice, **words: str) -> Notice:
        """Return a warning in plain words. One that an earlier release stored has no values, and keeps its sentence."""
        if not warning.values or warning.code not in PLAIN_WARNINGS:
            return reword_notice(warning, self)
        text, figure = PLAIN_WARNINGS[warning.code]
        before, _, after = text.partition("{figure}")
        opening, figure, ending = (self.format(part, **words, **warning.values) for part in (before, figure, after))
        return replace(warning, opening=opening, figure=figure, ending=ending)

    def name_metric(self, name: str) -> str:
        return NOUNS.get(name, name) if "_" in name else name


PERCENT = ScoreWording("", "", is_percentage=True)


def _format_decimal(value: float) -> str:
    return f"{value:.2f}" if abs(value) >= 0.01 or abs(value) < 1e-9 else f"{value:.2g}"


def choose_wording(score: Score, result: Result) -> ScoreWording:
    """Return the wording of one of a result's scores. A user's own score or field keeps its name."""
    is_users = score.kind == CUSTOM or score.name in result.task.custom_names
    if score.kind == "jury" and result.jury:
        count, (low, high) = len(result.jury.judges), result.jury.scale
        judges = f"{NUMBER_WORDS[count] if count < len(NUMBER_WORDS) else count} model judge{'s' * (count != 1)}"
        graded = f"graded {low} to {high} by {judges}"
        if score.name == JURY:
            return ScoreWording(graded, f"averages {{}} out of {high}")
        return ScoreWording(f"{score.name}, {graded}", f"averages {{}} out of {high} for {score.name}")
    if score.name in SHARES and not is_users:
        return ScoreWording(*SHARES[score.name], is_percentage=True)
    noun = score.name if is_users else SCORE_NOUNS.get(score.name, score.name.replace("_", " "))
    scale = f", from {score.scale[0]:g} to {score.scale[1]:g}" if score.scale and not score.proportion else ""
    direction = " (lower is better)" if score.higher_is_better is False else ""
    return ScoreWording(noun + scale + direction, f"scores {{}} for {noun}", bool(score.proportion))


def choose_board_wording(board: Leaderboard) -> ScoreWording:
    return choose_wording(board.score, board.entries[0].result)


class Vocabulary:
    """Replaces the internal names of built-in scores, benchmarks and judges in minimed's own sentences and tables."""

    def __init__(self, boards: Sequence[Leaderboard], judges: Iterable[str] = ()) -> None:
        results = [entry.result for board in boards for entry in board.entries]
        declared = {name: score for result in results for name, score in result.declared.items()}
        users = {name for result in results for name in result.task.custom_names}
        users |= {name for name, score in declared.items() if score.kind == CUSTOM}
        titles = {name: SCORE_TITLES.get(name, humanize(name)) for name in sorted({*NOUNS, *declared} - users)}
        titles |= {board.name: get_plain_title(board) for board in boards}
        titles = {name: title for name, title in titles.items() if "_" in name or name in SCORE_TITLES.keys() - users}
        self.titles = {name: title for name, title in (titles | shorten_names(judges)).items() if title != name}
        self._in_sentences = self.titles | {
            name: f'"{one}"' for name, one in titles.items() if one.islower() and one != name
        }
        # A name stays where it is to be typed, or is part of a longer one.
        names = "|".join(map(re.escape, self.titles)) or "(?!)"
        self._pattern = re.compile(rf"(?<!--metric )(?<![\w/=-])(?:{names})(?![\w/=-])")

    def reword(self, text: str) -> str:
        return self.titles.get(text) or self._pattern.sub(lambda found: self._in_sentences[found[0]], text)

    def reword_table(self, table: Table) -> Table:
        """Return a table with its titles, its notes and the names of its rows reworded."""
        table = table.select("page")

        def reword_row(row: Sequence[Cell]) -> Sequence[Cell]:
            if isinstance(row, Heading) or not isinstance(row[0].value, str) or table.columns[0].kind == "model":
                return row
            return [replace(row[0], value=self.reword(row[0].value), note=self.reword(row[0].note)), *row[1:]]

        return replace(
            table,
            title=self.reword(table.title),
            columns=[one if one.is_name else replace(one, title=self.reword(one.title)) for one in table.columns],
            rows=list(map(reword_row, table.rows)),
            notes=list(map(self.reword, table.notes)),
            parts=list(map(self.reword_table, table.parts)),
        )


def get_plain_title(leaderboard: Leaderboard) -> str:
    """Return the name under which MedHELM publishes a benchmark. Any other scenario keeps its name."""
    about = leaderboard.entries[0].result.about
    if MEDHELM_CREDIT not in about.credit:
        return leaderboard.name
    if about.group in BENCHMARK_TITLES and about.part and not leaderboard.conditions:
        return f"{BENCHMARK_TITLES[about.group]} ({about.part.replace('_', ' ')})"
    return BENCHMARK_TITLES.get(leaderboard.name, leaderboard.name)
