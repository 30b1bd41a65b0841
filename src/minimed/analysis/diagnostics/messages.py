"""Warnings for a reader: the weightiest first, and each said once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from minimed.formatting import join_words
from minimed.store.results import Notice, Summary

SEVERE, MODERATE, MINOR = 1, 2, 3


def sort_warnings(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    return tuple(sorted(dict.fromkeys(notices), key=lambda notice: notice.rank))


def merge_warnings(owned: Iterable[tuple[str, Notice]]) -> list[str]:
    """Takes each notice with the scenario or run that it is about, or "" for one that needs no owner."""
    figures: defaultdict[Notice, dict[str, list[str]]] = defaultdict(dict)
    for owner, notice in dict.fromkeys(owned):
        figures[replace(notice, figure="")].setdefault(notice.figure, []).append(owner)
    return [_sentence(notice, figures[notice]) for notice in sort_warnings(figures)]


def list_run_warnings(summary: Summary) -> list[str]:
    of_results = [(result.scenario, notice) for result in summary.headlines for notice in result.notices]
    return merge_warnings([*(("", notice) for notice in summary.notices), *of_results])


def _sentence(notice: Notice, figures: dict[str, list[str]]) -> str:
    owners = {figure: ", ".join(filter(None, names)) for figure, names in figures.items()}
    if len(owners) > 1:
        each = join_words([f"{figure} ({names})" if names else figure for figure, names in owners.items()])
        return notice.opening + each + notice.ending
    ((figure, names),) = owners.items()
    text = notice.opening + figure + notice.ending
    return f"{names}: {text}" if names else text
