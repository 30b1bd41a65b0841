import random

import pytest
from kit import write_csv
from servers import chat

from minimed.analysis.diagnostics.truncation import count_truncated_prompts


def test_a_cut_from_4300_tokens_to_2050_shows_beside_the_other_replies(cli, serve):
    notes = [f"{n} " + "pancytopenia resolving " * size for n, size in enumerate([40, 90, 150, 300, 640])]
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", note, "A"] for note in notes)])
    for context, cut in ((4096, 1), (8192, 0)):

        def script(seen, context=context):
            tokens = 30 + int(len(seen.prompt) / 3.5)
            return chat("A", usage={"prompt_tokens": tokens if tokens < context else 2050})

        done = cli(
            "run", "shc_bmt", "--data", "t.csv", "--model", "openai/m", "--base-url", serve(script).url, "--json"
        )
        assert done.json["model"]["short_reads"] == cut


@pytest.mark.parametrize("template_tokens", [0, 80, 1000])
def test_notes_that_only_differ_in_density_are_not_called_cut(template_tokens):
    dice = random.Random(0)
    for _ in range(50):
        prompts = ["thrombocytopenia " * int(dice.lognormvariate(5, 1) + 10) for _ in range(dice.choice([3, 30]))]
        assert not count_truncated_prompts(
            [(p, template_tokens + int(len(p) / dice.uniform(3.3, 4.6))) for p in prompts]
        )


def test_a_note_padded_with_spaces_is_not_called_cut():
    assert not count_truncated_prompts([("sodium 140 " * 200, 700), (("sodium 140" + " " * 30) * 200, 900)])
