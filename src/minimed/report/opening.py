"""Write the HTML report's opening card, which a clinician must be able to read without instructions.

It says what the ranking table says, without the names of metrics or tests. templates/overview.html shows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from minimed.analysis.compare.conclusions import write_verdict
from minimed.analysis.compare.leaderboards import Leaderboard
from minimed.formatting import format_dollars, join_words, pluralize
from minimed.report.plain_words import (
    ScoreWording,
    choose_wording,
    format_percent,
    get_plain_title,
    replace_metric_names,
)
from minimed.report.ranking_table import RankingTable, TableRow, TableSection, list_notes, list_warnings
from minimed.store.figures import Estimate
from minimed.store.results import Result, get_class_statistics, get_estimate, get_screening
from minimed.store.run import Run
from minimed.tasks.classification import ANSWER_MATCH
from minimed.types import Notice

GAP, IS_REAL, COST = "Gap to the first", "Is the gap real?", "Cost of 1,000"
TERMS = {
    "Likely range": "Where the score would probably lie over many more such cases (a 95% confidence interval).",
    GAP: "This model's score minus the first's on the same cases, with its likely range.",
    IS_REAL: (
        "Yes, if chance alone would give such a gap less than one time in 20, allowing for the number of models and "
        "benchmarks."
    ),
    COST: "US dollars for the responses to 1,000 such cases, without the judges.",
}
IS_REAL_BY_VERDICT = {"too_close": "Too close to call", "no_difference": "The same on these cases"}
MAX_EXPLAINED = 3  # with more sections than this, the figures are left to the table
FAIRER = " The benchmark's detail has a fairer score."
# The plain sentence for a warning, by its code. {} stands for the warning's figure.
PLAIN_WARNINGS = {
    "interval_and_test_disagree": "A gap's likely range leaves out 0, but a stricter test finds it too close to call.",
    "not_above_absent": 'The score is not clearly above that of answering "absent" to everything, which is {}.',
    "not_above_copying": "The score is not clearly above that of copying the end of the note, which is {}.",
    "jury_fallbacks": "{} cases got the lowest grade, because the model gave no response or no judge could grade it.",
    "silence_scores": "An empty response to everything gets {} right, so the score says little." + FAIRER,
    "unscorable_instances": "HELM's scoring counts {} cases as wrong whatever the response." + FAIRER,
    "codes_cut": "HELM's scoring cuts or misses {} billed codes." + FAIRER,
}


@dataclass(frozen=True)
class CardSection:
    """One leaderboard in plain words."""

    section: TableSection
    title: str
    wording: ScoreWording

    @property
    def leaderboard(self) -> Leaderboard:
        return self.section.leaderboard

    @property
    def cases(self) -> str:
        """A phrase for the instances behind the scores, such as "40 cases"."""
        leaderboard = self.leaderboard
        text = pluralize(leaderboard.ranking.shared_n, "shared case" if leaderboard.is_narrowed else "case")
        if leaderboard.score_omits_instances:
            text = f"{leaderboard.n:,} of the {text}"
        parts = len(leaderboard.conditions)
        return f"{text}, averaged over {parts} {leaderboard.part_kind}s" if parts else text

    @property
    def conclusion(self) -> str:
        """A sentence that says which run is better, or gives the score if there is only one."""
        leaderboard, first = self.leaderboard, self.leaderboard.ranking.rows[0]
        if leaderboard.pairs:
            return f"On {self.title}, {leaderboard.verdict.replace(' instance', ' case')}"
        return f"On {self.title}, {first.run} {self.wording.describe_score(first.mean)}."

    @property
    def evidence(self) -> str:
        """Sentences that give the two best runs' scores and their gap, or one run's interval and the baseline."""
        leaderboard, wording = self.leaderboard, self.wording
        first, *others = leaderboard.ranking.rows
        basis = self.cases + (f", {wording.caption}" if leaderboard.score.kind == "jury" else "")
        if not others:
            text = f"That rests on {basis}."
            if first.ci:
                text += f" The likely range is {self._format_range(first.ci)}."
            if (baseline := leaderboard.ranking.trivial_score) is not None:
                text += f" For comparison, {_describe_baseline(leaderboard)} {wording.describe_score(baseline)}."
            return text
        second, gap = others[0], self.section.rows[1].gap
        assert gap
        text = (
            f"{first.run} {wording.describe_score(first.mean)}, against {wording.format_score(second.mean)} for "
            f"{second.run}. That rests on {basis}."
        )
        if gap.verdict == "too_close" and gap.detectable:
            text += f" A real gap of less than about {wording.describe_gap(gap.detectable)} could go unseen."
        return text

    @property
    def screening(self) -> str:
        """Sentences on what the first run finds at the user's own threshold and prevalence, if either was given."""
        entry = self.leaderboard.get_entry(self.leaderboard.ranking.rows[0].run)
        screening, threshold = get_screening(entry.result), entry.result.about.threshold
        if not screening or not screening.sensitivity or (threshold is None and not screening.at_prevalence):
            return ""
        opening = "" if threshold is None else "At the chosen threshold, "
        sentences = [f"{opening}{entry.label} finds {_describe_share(screening.sensitivity, 'the positive cases')}."]
        if (site := screening.at_prevalence) and site.ppv:
            true_alerts = _describe_share(site.ppv, "its alerts would be true")
            sentences.append(f"Where {100 * site.prevalence:g}% of cases are positive, {true_alerts}.")
        return " ".join(sentences)

    @property
    def remarks(self) -> str:
        """Sentences on the fields in which an extraction's runs differ."""
        return replace_metric_names(self.leaderboard.remarks)

    def format_cells(self, row: TableRow) -> dict[str, str]:
        """Return the text of a row's cells, by their columns' titles."""
        ranked, gap, wording = row.leaderboard_row, row.gap, self.wording
        ends = " to ".join(wording.format_gap(end, "+") for end in gap.ci) if gap and gap.ci and any(gap.ci) else ""
        return {
            "Score": wording.format_score(ranked.mean),
            "Likely range": self._format_range(ranked.ci) if ranked.ci else "",
            GAP: wording.describe_gap(gap.difference) + (f" ({ends})" if ends else "") if gap else "",
            IS_REAL: IS_REAL_BY_VERDICT.get(gap.verdict, "Yes") if gap else "",
            COST: format_dollars(ranked.cost_per_1000),
        }

    def _format_range(self, ci: tuple[float, float]) -> str:
        return " to ".join(map(self.wording.format_score, ci))


@dataclass(frozen=True)
class CardVerdict:
    """A paragraph of the card. `qualifier` tells apart leaderboards of one name."""

    conclusion: str
    evidence: str
    qualifier: str = ""


@dataclass(frozen=True)
class OpeningCard:
    """The verdicts, the ranked table and the warnings that could change them."""

    sections: list[CardSection]
    columns: list[str]
    warnings: list[str]

    @property
    def heading(self) -> str:
        if any(one.leaderboard.pairs and one.leaderboard.is_ranked for one in self.sections):
            return "Which is better?"
        labels = {entry.label for section in self.sections for entry in section.leaderboard.entries}
        return "How good is it?" if len(labels) == 1 else "The scores"

    @property
    def verdicts(self) -> list[CardVerdict]:
        """A verdict for each section. With many sections, those that conclude the same share one, without figures."""
        if len(self.sections) <= MAX_EXPLAINED:
            return [
                CardVerdict(
                    one.conclusion,
                    " ".join(filter(None, (one.evidence, one.remarks, one.screening))),
                    one.leaderboard.qualifier,
                )
                for one in self.sections
            ]
        alike: dict[str, list[CardSection]] = {}
        for section in self.sections:
            if (board := section.leaderboard).pairs:
                verdict = write_verdict(board.score, board.ranking.rows, board.pairs, "the cases tested")
                alike.setdefault(verdict, []).append(section)
        return [
            _merge_verdicts(verdict, sections)
            for verdict, sections in sorted(alike.items(), key=lambda pair: len(pair[1]))
        ]

    @property
    def terms(self) -> dict[str, str]:
        return {term: meaning for term, meaning in TERMS.items() if term in self.columns}


def make_opening_card(table: RankingTable, runs: Sequence[Run]) -> OpeningCard:
    """Return the card that says in plain words what the table says."""
    leaderboards = [section.leaderboard for section in table.sections]
    sections = [
        CardSection(section, get_plain_title(one), choose_wording(one.score, one.entries[0].result))
        for section, one in zip(table.sections, leaderboards, strict=True)
    ]
    columns = ["Score", "Likely range"]
    if GAP in table.columns:
        columns += [GAP, IS_REAL]
    if COST in table.columns:
        columns.append(COST)
    reworded = list(map(_reword_leaderboard, leaderboards))
    warnings = [*list_notes(reworded), *list_warnings(reworded, runs)]
    return OpeningCard(sections, columns, list(map(replace_metric_names, warnings)))


def _merge_verdicts(verdict: str, sections: Sequence[CardSection]) -> CardVerdict:
    """Return one paragraph for sections with the same verdict. A long list of names follows the verdict."""
    titles = [one.leaderboard.qualify_name(one.title) for one in sections]
    remarks = [f"{title}: {one.remarks}" for title, one in zip(titles, sections, strict=True) if one.remarks]
    if len(titles) <= MAX_EXPLAINED:
        return CardVerdict(f"On {join_words(titles)}, {verdict}", " ".join(remarks))
    return CardVerdict(
        f"On {len(titles)} benchmarks, {verdict}", " ".join([f"They are {join_words(titles)}.", *remarks])
    )


def _reword_leaderboard(leaderboard: Leaderboard) -> Leaderboard:
    """Return a copy whose name and warnings are in plain words."""

    def reword(warnings: Sequence[Notice], result: Result) -> tuple[Notice, ...]:
        return tuple(_reword_warning(warning, leaderboard, result) for warning in warnings)

    entries = [
        replace(entry, result=replace(entry.result, notices=reword(entry.result.notices, entry.result)))
        for entry in leaderboard.entries
    ]
    warnings = list(reword(leaderboard.warnings, entries[0].result))
    return replace(leaderboard, name=get_plain_title(leaderboard), entries=entries, warnings=warnings)


def _reword_warning(warning: Notice, leaderboard: Leaderboard, result: Result) -> Notice:
    """Return a warning in plain words, if it is one of the common ones that need statistics to be understood."""
    wording = choose_wording(result.main, result)
    figure = wording.convert_figures(warning.figure)
    if warning.code in ("below_majority", "not_above_majority"):
        count = sum(warning in entry.result.notices for entry in leaderboard.entries)
        subject = "This model does" if count == 1 else "These models do"
        how = "worse" if warning.code == "below_majority" else "not clearly do better"
        opening = f"{subject} {how} than {_describe_baseline(leaderboard)}, which gets "
        return replace(warning, opening=opening, figure=figure, ending=" right.")
    if warning.code == "format_gap":
        strict, lenient = (
            wording.format_score(get_estimate(result, name).mean) for name in (result.main.name, ANSWER_MATCH.name)
        )
        opening = "The score depends on the form of the answers, and not only on their meaning. It is "
        return replace(
            warning, opening=opening, figure=f"{strict} as scored but {lenient} if read for meaning", ending="."
        )
    if warning.code == "subgroup_gap":
        return replace(warning, figure=figure)
    if warning.code in PLAIN_WARNINGS:
        opening, _, ending = PLAIN_WARNINGS[warning.code].partition("{}")
        return replace(warning, opening=opening, figure=figure, ending=ending)
    return warning


def _describe_share(estimate: Estimate, whole: str) -> str:
    """Return a phrase such as "80% of the positive cases (likely range 49% to 94%)"."""
    likely = f" (likely range {' to '.join(map(format_percent, estimate.ci))})" if estimate.ci else ""
    return f"{format_percent(estimate.mean)} of {whole}{likely}"


def _describe_baseline(leaderboard: Leaderboard) -> str:
    """Return what the trivial baseline does, with its answer if that is the same option for every instance."""
    result = leaderboard.entries[0].result
    if not result.task.has_classes or result.conditions or leaderboard.is_narrowed:
        return leaderboard.baseline_description
    confusion = get_class_statistics(result).confusion
    option = result.choices.get(max(confusion, key=lambda label: sum(confusion[label].values())))
    return f'always answering "{option}"' if option else leaderboard.baseline_description
