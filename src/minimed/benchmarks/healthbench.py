"""HealthBench: answer a conversation on health, graded by a checklist that physicians wrote for it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from minimed.data.tables.rows import Row
from minimed.data.text import parse_json, read_text
from minimed.errors import InputError
from minimed.facts import checklist
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LoadContext
from minimed.types import MESSAGES, About, Instance

THEME = "theme:"
TURNS = TypeAdapter(list[tuple[str, str]])


class HealthBench(RecordScenario):
    """Answer a conversation on health."""

    name = "healthbench"
    credit = ("HealthBench is OpenAI's (Arora et al., 2025).",)
    caveats = ("The judges are asked in other words than HealthBench's own, so these are not the published scores.",)
    data_help = (
        "Pass --data one of OpenAI's JSONL files. healthbench_eval.py in openai/simple-evals has their addresses."
    )
    file_names = ("healthbench.jsonl",)
    id_column = "prompt_id"
    fields = ("conversation",)
    note = "conversation"
    answer = ""
    other_columns = ("messages", "rubrics")
    tag_columns = ("theme",)
    template = "{conversation}"
    max_tokens = 4096
    grounded = False

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(read_text(paths[0])[0].split("\n"), 1):
            try:
                yield from [_read_line(line)] if line.strip() else []
            except (ValueError, LookupError, TypeError, AttributeError):
                raise InputError(f"{paths[0]}: line {number} is not a row of HealthBench. {self.data_help}") from None

    def instance(self, row: Row, counter: int) -> Instance:
        messages, criteria = (json.loads(row.cells[column]) for column in self.other_columns)
        metadata = {checklist.NAME: criteria, **({MESSAGES: messages} if len(messages) > 1 else {})}
        return replace(super().instance(row, counter), metadata=metadata)

    def with_template(self, template: str, location: str) -> Self:
        raise InputError(f"{location}: {self.name} sends conversations as they are. Use --system in place of --prompt.")

    def configure(self, context: LoadContext) -> Self:
        if context.options.truncate:
            raise InputError(f"{self.name} sends conversations as they are. Leave out --truncate.")
        return super().configure(context)

    def describe(self, about: About) -> About:
        return replace(super().describe(about), metrics=(checklist.NAME,))


def _read_line(line: str) -> dict[str, Any]:
    record = parse_json(line)
    messages = TURNS.validate_python([(one["role"], one["content"]) for one in record["prompt"]])
    transcript = "\n\n".join(f"{role}: {content}" for role, content in messages)
    themes = (tag.removeprefix(THEME) for tag in record.get("example_tags", ()) if tag.startswith(THEME))
    return {
        "prompt_id": record["prompt_id"],
        "conversation": transcript if len(messages) > 1 else messages[0][1],
        "messages": json.dumps(messages),
        "rubrics": json.dumps(checklist.read_checklist(json.dumps(record["rubrics"]))),
        "theme": next(themes, ""),
    }
