"""Build the JSON for the instance browser, the part of the HTML report that lists prompts and responses.

Private text is left out here, so it never reaches the page. The scripts in templates/ read these keys.
"""

import json
from collections.abc import Sequence

from minimed.formatting import humanize
from minimed.report.plain_words import Vocabulary, get_plain_title
from minimed.report.redaction import number_rows
from minimed.results.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.results.subgroups import find_subgroups
from minimed.results.tables import SLICE_TITLES
from minimed.scenarios.medhelm import CATEGORIES
from minimed.store.figures import CLASS
from minimed.store.results import DECIDED, Record, Result, add_trial
from minimed.tasks.task import AddText, Json
from minimed.types import UNANSWERED, Score, digest

Responses = list[tuple[LeaderboardEntry, Record]]  # each run's response to one instance


def make_browser_data(
    leaderboards: Sequence[Leaderboard], labels: Sequence[str], words: Vocabulary, include_private_text: bool
) -> dict[str, list[str]]:
    """Return the browser's lists by name, each item as a line of JSON. `rows` has one for each instance.

    A row holds only the responses from one leaderboard, so that scores shown side by side can be compared.
    Small lines are much faster to make and to write than one document.
    """
    texts: dict[str, int] = {}  # each is stored once, and goes by its index, since every run repeats a note
    scenarios: list[Json] = []
    rows = []

    def add_text(text: str) -> int:
        return texts.setdefault(text, len(texts))

    for board in leaderboards:
        has_text = include_private_text or not any(entry.result.about.private for entry in board.entries)
        add: AddText = add_text if has_text else _leave_out
        score = board.instance_score
        # Reversed, so that the first run's result is the one that is kept.
        results = {result.scenario: result for entry in reversed(board.entries) for result in entry.run.results}
        # Groups that are each large can together describe one patient, whose label the row would then give away.
        subgroups = _find_subgroup_names(board) if has_text else {}
        slices = _find_slice_titles(board) if has_text else {}
        for name, instances in _group_by_instance(board).items():
            result = results[name]
            numbers = number_rows([responses[0][1] for responses in instances.values()], result.about)
            for id, responses in instances.items():
                record, in_order = responses[0][1], sorted(responses, key=lambda pair: pair[0].label_index)
                # A file's name or an id column may name a patient. A row number (`numbered`) cannot.
                is_shown = has_text or result.about.numbered
                title = id if is_shown else add_trial(f"#{numbers[record.id]}", record.trial)
                row = {
                    "scenario": len(scenarios),
                    "id": title,
                    "key": digest([board.qualify_name(name), title])[:10],
                    "groups": subgroups.get((name, id), []),
                    "slices": sorted(slices.get((name, id), ())),
                    "label": "",
                    "responses": [_make_response_data(entry, one, score, add) for entry, one in in_order],
                }
                rows.append(_to_json(row | result.task.make_browser_row(record, add)))
            scenarios.append(_make_scenario_data(board, result) | {"hasGroups": has_text})
    others: Json = {"labels": labels, "titles": words.titles.items(), "scenarios": scenarios, "texts": texts}
    return {name: list(map(_to_json, items)) for name, items in others.items()} | {"rows": rows}


def _leave_out(private_text: str) -> None:
    return None


def _to_json(data: object) -> str:
    """Return JSON that cannot end its <script> element. It leaves a name such as Müller for a search to find."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _group_by_instance(leaderboard: Leaderboard) -> dict[str, dict[str, Responses]]:
    """Return all runs' responses by scenario and instance, in the order of the largest run. Each trial is apart."""
    by_scenario: dict[str, dict[str, Responses]] = {}
    for entry in sorted(leaderboard.entries, key=lambda entry: -entry.result.n):
        for record in entry.run.instances:
            scenario, id = record.key
            by_scenario.setdefault(scenario, {}).setdefault(id, []).append((entry, record))
    return by_scenario


def _find_subgroup_names(leaderboard: Leaderboard) -> dict[tuple[str, str], list[str]]:
    """Return the names of each instance's subgroups, such as "sex=F", by scenario and instance id.

    The names come from `find_subgroups`, not from the raw tags, so a rare private value stays pooled with others.
    """
    by_column: dict[tuple[str, str], dict[str, str]] = {}
    # The largest run comes last, so its names are the ones that are kept.
    for entry in sorted(leaderboard.entries, key=lambda entry: entry.result.n):
        for record in entry.run.instances:
            names = by_column.setdefault(record.key, {})
            if record.section:  # the note's section that the reference came from
                names[""] = f"section={record.section}"
        for column, subgroups in find_subgroups(entry.run.instances, entry.result.about).items():
            for name, records in subgroups.items():
                for record in records:
                    by_column[record.key][column] = name
    return {key: list(names.values()) for key, names in by_column.items()}


def _find_slice_titles(leaderboard: Leaderboard) -> dict[tuple[str, str], set[str]]:
    """Return the titles of each instance's other slices, such as HELM's subset, by scenario and instance id."""
    titles: dict[tuple[str, str], set[str]] = {}
    for entry in leaderboard.entries:
        records = entry.run.instances
        slices = {"helm": [record for record in records if record.helm_position is not None]}
        for check in entry.result.about.checks:  # of an audit
            slices[f"check={check}"] = [record for record in records if record.metadata["variant"] == check]
        for name, chosen in {**slices, **entry.result.task.make_slices(entry.result, records)}.items():
            for record in () if name.startswith(CLASS) else chosen:
                titles.setdefault(record.key, set()).add(SLICE_TITLES.get(name, name))
    return titles


def _make_scenario_data(leaderboard: Leaderboard, result: Result) -> Json:
    """Return a scenario's names, its metric, the range of each of its scores, and what its task adds."""
    title, part = get_plain_title(leaderboard), humanize(result.about.part)
    is_part = part and not title.endswith(f"({part})")
    names = [name for name in result.metrics if name not in result.task.custom_names]
    is_counted = leaderboard.scores.counts_in_category
    return {
        "name": leaderboard.qualify_name(result.scenario),
        "title": leaderboard.qualify_name(f"{title}: {part}" if is_part else title),
        "leaderboard": leaderboard.title,
        "leaderboardTitle": leaderboard.qualify_name(title),
        "category": next((one for one, its in CATEGORIES.items() if is_counted and leaderboard.name in its), None),
        "main": {"metric": leaderboard.instance_score.name, **_describe_score(leaderboard.instance_score)},
        "metrics": {name: _describe_score(result.declared[name]) for name in names},
        "classes": {},
        **result.task.make_browser_scenario(result),
    }


def _describe_score(score: Score) -> Json:
    """Return a score's worst and best value, whether those are known, and whether it is only ever 0 or 1."""
    ends = (score.floor, score.scale[1]) if score.scale and score.floor is not None else score.scale or (0, 1)
    worst, best = reversed(ends) if score.higher_is_better is False else ends
    is_known = score.higher_is_better is not None and bool(score.scale or score.proportion)
    return {"worst": worst, "best": best, "hasRange": is_known, "binary": bool(score.proportion)}


def _make_response_data(entry: LeaderboardEntry, record: Record, score: Score, add_text: AddText) -> Json:
    """Return what the browser shows of one response. Optional keys are left out when empty, to keep the page small.

    "fraction" is the score rescaled from 0 (worst) to 1 (best): (score - worst) / (best - worst). "judgeGap" is the
    highest judge's mean grade minus the lowest judge's. "fallback" says why there was no response or no valid verdict.
    "cutAt" is the number of characters to which the note was truncated.
    """
    if score.name not in record.scores:  # runs that are ranked by an aggregate statistic may differ in their main score
        score = entry.result.main_of_instances
    value, judge_means, about = record.scores[score.name], record.grades.values(), entry.result.about
    task = entry.result.task
    ends = _describe_score(score)
    worst, best = ends["worst"], ends["best"]
    start, end = record.span or (0, len(record.prompt))  # the note's position in the prompt
    scores = {name: value for name, value in record.scores.items() if name not in task.custom_names}
    response = {
        "run": entry.label_index,
        "score": value,
        "fraction": None if value is None else (value - worst) / (best - worst),
        "scores": {name: None if value is None else round(value, 3) for name, value in scores.items()},
        "text": add_text(record.response),
        # The text before the note, the note, and the text after it. Runs may differ in wording and truncation.
        "prompt": [add_text(part) for part in (record.prompt[:start], record.prompt[start:end], record.prompt[end:])],
    }
    if record.thinking and (thinking := add_text(record.thinking)) is not None:
        response["thinking"] = thinking
    optional = {
        "details": {name: index for name, text in record.details.items() if (index := add_text(text)) is not None},
        "probabilities": {letter: round(share, 3) for letter, share in record.probabilities.items()},
        "fallback": record.fallback or (record.status if record.status != "ok" else ""),
        "unanswered": record.status in UNANSWERED,
        "cutAt": about.truncate if about.truncated and end - start == about.truncate else None,
        # Where each note that decided stands in the table, which names nobody, and its text.
        "decided": [[part.data[DECIDED], add_text(part.instance.input)] for part in record.parts if part.data],
        "leaked": task.is_leaked(record.instance),  # the reference is in the prompt
        "judgeGap": round(max(judge_means) - min(judge_means), 6) if judge_means else 0,
        "verdicts": [
            {
                "judge": judge,
                "scores": verdict.scores,
                "invalid": verdict.invalid,
                "reasons": {axis: add_text(reason) for axis, reason in verdict.explanations.items()},
            }
            for judge, verdict in record.verdicts.items()
        ],
    }
    given = {name: value for name, value in optional.items() if value}
    return response | given | task.make_browser_response(record, add_text)
