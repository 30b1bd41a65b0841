"""A chat template must pass the prompt on to the model."""

from pathlib import Path

import pytest
from kit import bmt_table, notes_folder, records
from tiny import TEMPLATE, reciting

from minimed import Request
from minimed.models.local.model import LocalModel

# The first silently skips a content that is text, and the second fails on it.
SELECTING = "{% for part in m.content | selectattr('type', 'equalto', 'text') %}{{ part.text }}{% endfor %}"
INDEXING = "{{ m.content[0].text + '' }}"


def with_template(template):
    model = reciting("tiny", ["A", "<|stop|>", "B"])
    Path("tiny/chat_template.jinja").write_text(template)
    LocalModel.unload()
    return model


@pytest.mark.parametrize("content", [SELECTING, INDEXING])
def test_a_template_that_takes_a_list_of_parts_gets_the_prompt_and_still_ends_a_turn(cli, content):
    model = with_template(TEMPLATE.replace("{{ m.content }}", content))
    cli("run", "shc_bmt", "--data", bmt_table(1), "--model", model, "--max-tokens", 5, "--out", "r")
    (record,) = records("r")
    assert (record["response"], record["input_tokens"] > 10) == ("A", True)
    with LocalModel.load(Path("tiny"), "tiny") as loaded:
        assert loaded.render(Request("Cough?", 1, system="Hi.").messages) == "Hi.<|stop|>Cough?<|stop|><|reply|>"
    LocalModel.unload()


@pytest.mark.parametrize("template", [TEMPLATE.replace("m.content", "m.value"), "{{ raise_exception('No.') }}"])
def test_a_template_that_loses_the_prompt_stops_a_candidate_and_a_judge(cli, template):
    model = with_template(template)
    judged = ["mtsamples_replicate", "--data", notes_folder(2), "--model", "baseline/copy", "--metrics", "jury"]
    for words in (["shc_bmt", "--data", bmt_table(1), "--model", model], [*judged, "--judge", model]):
        assert "drops or refuses the prompt" in cli("run", *words, code=2).err


def test_a_template_that_needs_a_system_prompt_runs_with_one(cli):
    model = with_template("{% if messages[0].role != 'system' %}{{ raise_exception('No.') }}{% endif %}" + TEMPLATE)
    cli(
        "run",
        "shc_bmt",
        "--data",
        bmt_table(1),
        "--model",
        model,
        "--system",
        "Be brief.",
        "--max-tokens",
        1,
        "--out",
        "r",
    )
    assert records("r")[0]["response"] == "A"
