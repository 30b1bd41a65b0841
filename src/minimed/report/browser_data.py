"""The data of the instance browser. Private text is left out here, so it never reaches the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from minimed.analysis.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.analysis.subgroups import find_subgroups
from minimed.scenarios.registry import get_task_type
from minimed.store.results import Record, Result, get_class_statistics
from minimed.tasks.classification import UNPARSED
from minimed.types import Score, digest

Json = dict[str, Any]
Replies = list[tuple[LeaderboardEntry, Record]]  # to one instance


@dataclass(frozen=True)
class _Texts:
    """Each text stands once in the page, since every run repeats a note and every note its template."""

    shown: bool
    places: dict[str, int] = field(repr=False)

    def place(self, text: str) -> int | None:
        return self.places.setdefault(text, len(self.places)) if self.shown else None


def make_browser_data(boards: Sequence[Leaderboard], labels: Sequence[str], include_private_text: bool) -> Json:
    """A row holds the replies of one board, so that scores which stand together can be compared."""
    places: dict[str, int] = {}
    scenarios = []
    for board in boards:
        texts = _Texts(include_private_text or not any(entry.result.about.private for entry in board.entries), places)
        results = {result.scenario: result for entry in reversed(board.entries) for result in entry.run.results}
        groups = _groups(board)
        for name, instances in _instances(board).items():
            result, rows = results[name], []
            for position, (id, replies) in enumerate(instances.items(), 1):
                # A file's name or an id column may name a patient.
                title = id if texts.shown or result.about.numbered else f"#{position}"
                row = {"id": title, "key": digest([board.marked(name), title])[:10], "groups": groups[name, id]}
                rows.append(row | _row(replies, result, board.score, texts))
            scenarios.append(_scenario(board, result) | {"rows": rows})
    return {"labels": labels, "texts": list(places), "scenarios": scenarios}


def _instances(board: Leaderboard) -> dict[str, dict[str, Replies]]:
    """By scenario and id, in the order of the largest run."""
    found: dict[str, dict[str, Replies]] = {}
    for entry in sorted(board.entries, key=lambda entry: -entry.result.n):
        for record in entry.run.instances:
            found.setdefault(record.scenario, {}).setdefault(record.id, []).append((entry, record))
    return found


def _groups(board: Leaderboard) -> dict[tuple[str, str], list[str]]:
    """Each instance's, under the names that the slices have, so that a rare private value stays pooled."""
    by_column: dict[tuple[str, str], dict[str, str]] = {}
    for entry in sorted(board.entries, key=lambda entry: entry.result.n):
        for record in entry.run.instances:
            own = by_column.setdefault((record.scenario, record.id), {})
            if record.section:
                own[""] = f"section={record.section}"
        for column, groups in find_subgroups(entry.run.instances, entry.result.about).items():
            for name, records in groups.items():
                for record in records:
                    by_column[record.scenario, record.id][column] = name
    return {key: list(own.values()) for key, own in by_column.items()}


def _scenario(board: Leaderboard, result: Result) -> Json:
    classes = get_class_statistics(result).confusion if get_task_type(result.about).has_classes else ()
    return {
        "name": board.marked(result.scenario),
        "title": board.marked(result.title.replace("_", " ") if result.about.part else result.title),
        "board": board.title,
        "metric": board.score.name,
        "binary": bool(board.score.proportion),
        "classes": {name: result.choices.get(name, "") for name in classes},
    }


def _row(replies: Replies, result: Result, score: Score, texts: _Texts) -> Json:
    record = replies[0][1]
    task = get_task_type(result.about)
    return {
        "label": record.truth if task.has_classes else "",
        "reference": None if task.has_options else texts.place(record.reference),
        "replies": [_reply(entry, own, score, texts) for entry, own in sorted(replies, key=lambda one: one[0].series)],
    }


def _reply(entry: LeaderboardEntry, record: Record, score: Score, texts: _Texts) -> Json:
    if score.name not in record.scores:  # a figure of the whole result
        score = entry.result.main
    value, means, about = record.scores[score.name], record.grades.values(), entry.result.about
    task = get_task_type(about)
    worst, best = score.scale or (0, 1)
    if score.higher_is_better is False:
        worst, best = best, worst
    start, end = record.span or (0, len(record.prompt))
    reply = {
        "run": entry.series,
        "score": value,
        "share": None if value is None else (value - worst) / (best - worst),
        "scores": {name: value and round(value, 3) for name, value in record.scores.items()},
        "text": texts.place(record.response),
        # Its own, since runs may differ in their wording and in where they cut the note.
        "prompt": [
            texts.place(part) for part in (record.prompt[:start], record.prompt[start:end], record.prompt[end:])
        ],
    }
    occasional = {
        "thinking": texts.shown and record.thinking,
        "details": texts.shown and {metric: texts.place(text) for metric, text in record.details.items()},
        "answer": task.has_classes and (record.answer or UNPARSED),
        "probabilities": {letter: round(share, 3) for letter, share in record.probabilities.items()},
        "fallback": record.fallback or (record.status if record.status != "ok" else ""),
        "cutAt": about.truncate if about.truncated and end - start == about.truncate else None,
        "leaked": task.is_free_text and record.instance.leaked,
        "spread": round(max(means) - min(means), 6) if means else 0,
        "verdicts": [
            {
                "judge": judge,
                "scores": verdict.scores,
                "invalid": verdict.invalid,
                "reasons": {axis: texts.place(reason) for axis, reason in verdict.explanations.items()},
            }
            for judge, verdict in record.verdicts.items()
        ],
    }
    return reply | {name: value for name, value in occasional.items() if value}
