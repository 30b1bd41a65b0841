import random
from os.path import commonprefix

import pytest
from kit import write_csv
from servers import chat

from minimed.results.diagnostics.truncation import count_truncated_prompts

WORDS = "the patient has no pain and was seen today with mild swelling of her left knee after a fall at home".split()
GUIDELINE = "Apply the ward's guideline on falls to the note that follows. " * 150


def write_note(characters, seed=0, words=WORDS):
    return " ".join(random.Random(f"{characters} {seed}").choices(words, k=characters))[:characters]


def count_tokens(text):
    return 12 + int(len(text) / 4.2)


def test_a_cut_from_4300_tokens_to_2050_shows_beside_the_other_replies(cli, serve):
    notes = [f"{n} " + "pancytopenia resolving " * size for n, size in enumerate([40, 90, 150, 300, 640])]
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", note, "A"] for note in notes)])
    for context, cut in ((4096, 1), (8192, 0)):

        def script(seen, context=context):
            tokens = 30 + int(len(seen.prompt) / 3.5)
            return chat("A", usage={"prompt_tokens": tokens if tokens < context else 2050})

        done = cli(
            "run",
            "shc_bmt",
            "--data",
            "t.csv",
            "--model",
            "openai/m",
            "--base-url",
            serve(script).url,
            "--json",
            code=2 * cut,
        )
        assert (done.json["model"]["short_reads"], done.json["complete"]) == (cut, not cut)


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


@pytest.mark.parametrize(
    ("lengths", "ceiling", "cut"),
    [
        ([900, 4000, 9000, 17_500, 20_000, 23_800], 4096, 3),
        ([17_500, 20_000, 23_800], 4096, 3),
        ([900, 4000, 9000, 23_800, 23_800, 23_800], 4096, 3),
        ([3000, 6000, 9000, 14_000, 17_400], 3000, 2),
        ([400, 900, 1300, 1500, 1750], 300, 3),
    ],
)
def test_a_ceiling_that_takes_28_percent_of_the_longest_prompt_is_found(lengths, ceiling, cut):
    notes = [write_note(length, seed) for seed, length in enumerate(lengths)]
    assert count_truncated_prompts([(note, min(ceiling, count_tokens(note))) for note in notes]) == cut
    assert count_truncated_prompts([(note, count_tokens(note)) for note in notes]) == 0


def test_a_cut_is_found_after_long_instructions_that_every_prompt_has():
    prompts = [GUIDELINE + write_note(length) for length in (500, 1000, 2000, 3000, 5000, 6000, 9000)]
    counts = [(prompt, tokens if (tokens := count_tokens(prompt)) < 4096 else 2050) for prompt in prompts]
    assert count_truncated_prompts(counts) == 1
    assert count_truncated_prompts(counts * 3) == 3


@pytest.mark.parametrize("tokens", [0, 1, 10, 100, 1000])
def test_one_count_for_every_prompt_that_is_tiny_or_cannot_be_true_says_nothing(tokens):
    lengths = [800, 5000, 9000, 20_000] if tokens == 1000 else [5000, 9000, 20_000]
    assert not count_truncated_prompts([(write_note(length), tokens) for length in lengths])


@pytest.mark.parametrize("n", [2, 4, 30])
@pytest.mark.parametrize(
    "make_prompts",
    [
        lambda note: [GUIDELINE + note],
        lambda note: [note, note, note],
        lambda note: [f"{note} {write_note(1200, question)}" for question in range(3)],
    ],
)
def test_a_server_that_does_not_count_a_cached_start_is_not_called_cutting(make_prompts, n):
    prompts = [prompt for at in range(n) for prompt in make_prompts(write_note(2500 + 700 * at))]
    cached = map(commonprefix, zip(prompts, ["", *prompts], strict=False))
    assert not count_truncated_prompts(
        [(prompt, count_tokens(prompt[len(start) :])) for prompt, start in zip(prompts, cached, strict=True)]
    )


def test_notes_that_were_shortened_to_one_length_are_no_ceiling():
    notes = [write_note(length) for length in (300, 1500)] + [write_note(4000, seed) for seed in range(20)]
    assert not count_truncated_prompts([(note, count_tokens(note)) for note in notes])


@pytest.mark.parametrize(("words", "rate"), [("患者 胸痛 发热 三天", 1.2), ("πόνος στήθος πυρετός βήχας", 0.9)])
def test_shorter_notes_in_a_costlier_script_do_not_make_english_look_cut(words, rate):
    foreign = [write_note(length, words=words.split()) for length in (1500, 2000, 2500)]
    counts = [(note, int(rate * len(note))) for note in foreign]
    assert not count_truncated_prompts([*counts, (write_note(6000), count_tokens(write_note(6000)))])


@pytest.mark.parametrize("context", [512, 1024, 4096])
def test_one_round_count_for_prompts_that_differ_by_8_percent_is_a_ceiling(context):
    notes = [write_note(int(context * (5.65 + n / 120))) for n in range(60)]
    assert count_truncated_prompts([(note, context) for note in notes]) == 60


def test_honest_counts_that_end_at_a_round_number_are_no_ceiling():
    dice = random.Random(0)
    for n in (5, 60, 1000):
        counts = [1024] * 3 + [dice.randint(960, 1024) for _ in range(n)]
        notes = [write_note(int(tokens * dice.uniform(4.1, 4.3)), seed) for seed, tokens in enumerate(counts)]
        assert not count_truncated_prompts(list(zip(notes, counts, strict=True)))
    assert not count_truncated_prompts([(f"{write_note(4200)} Seen by {'Ab' * n}.", 1024) for n in range(1, 9)])


def test_notes_that_their_owner_shortened_to_one_number_of_tokens_are_no_ceiling():
    notes = [write_note(length) for length in range(3300, 5000, 100)]
    assert not count_truncated_prompts([(note, 1047) for note in notes])
    assert count_truncated_prompts([(note, 1047) for note in (*notes, write_note(7000))]) == 18


def test_long_instructions_do_not_hide_a_ceiling():
    prompts = [GUIDELINE + write_note(length) for length in (1500, 1900, 2300, 2700)]
    assert count_truncated_prompts([(prompt, 1788) for prompt in prompts]) == 4


def test_one_prompt_with_a_contexts_count_and_too_few_tokens_was_cut():
    counts = [(note, count_tokens(note)) for note in map(write_note, (3000, 6000, 9000))]
    assert count_truncated_prompts([*counts, (write_note(23_000), 4096)]) == 1
    assert count_truncated_prompts([*counts, (write_note(17_500), 4096)]) == 0


def test_a_start_that_was_cached_only_for_the_later_prompts_is_no_cut():
    notes = [write_note(length) for length in range(2000, 4400, 200)]
    counts = [(GUIDELINE + note, count_tokens(GUIDELINE * (at < 10) + note)) for at, note in enumerate(notes)]
    assert not count_truncated_prompts(counts)


def test_a_ceiling_in_dense_text_is_found_beside_shorter_notes():
    notes = [write_note(length) for length in (3000, 6000, 9500, 11_000, 12_500)]
    assert count_truncated_prompts([(note, min(3000, len(note) // 3)) for note in notes]) == 3
