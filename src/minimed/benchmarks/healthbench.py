"""HealthBench: answer a conversation on health, graded by a checklist that physicians wrote for it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from minimed.data.tables.reader import MAX_BYTES
from minimed.data.tables.rows import Row
from minimed.data.text import parse_json, read_text
from minimed.facts import checklist
from minimed.scenarios.records import RecordScenario
from minimed.types import MESSAGES, About, Instance

THEME = "theme:"


class HealthBench(RecordScenario):
    """Answer a conversation on health. It is not a part of MedHELM."""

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
        for line in filter(str.strip, read_text(paths[0], MAX_BYTES)[0].split("\n")):
            record = parse_json(line)
            messages = TypeAdapter(list[tuple[str, str]]).validate_python(
                (one["role"], one["content"]) for one in record["prompt"]
            )
            transcript = "\n\n".join(f"{role}: {content}" for role, content in messages)
            themes = (tag.removeprefix(THEME) for tag in record.get("example_tags", ()) if tag.startswith(THEME))
            yield {
                "prompt_id": record["prompt_id"],
                "conversation": transcript if len(messages) > 1 else messages[0][1],
                "messages": json.dumps(messages),
                "rubrics": json.dumps(checklist.read_checklist(json.dumps(record["rubrics"]))),
                "theme": next(themes, ""),
            }

    def instance(self, row: Row, counter: int) -> Instance:
        messages, criteria = (json.loads(row.cells[column]) for column in self.other_columns)
        metadata = {checklist.NAME: criteria, **({MESSAGES: messages} if len(messages) > 1 else {})}
        return replace(super().instance(row, counter), metadata=metadata)

    def describe(self, about: About) -> About:
        return replace(super().describe(about), metrics=(checklist.NAME,))
