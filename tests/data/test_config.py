"""What holds for every kind of YAML file."""

from pathlib import Path

import pytest
from kit import notes_folder, write_csv

import minimed

RUN = ["run", "mtsamples_replicate", "--data", "notes", "--model", "openai/m", "--metrics", "jury", "--dry-run"]
RUN += ["--base-url", "http://127.0.0.1:9/v1"]


def write_scenario(lines):
    write_csv("t.csv", [["note", "plan"], ["Slipped", "Review."]])
    Path("s.yaml").write_text(f"table: t.csv #ours\nreference: plan # the column\n{lines}\n")
    return "s.yaml"


@pytest.mark.parametrize(
    "lines",
    [
        "prompt: Is {note} problem #1?",
        "prompt: In {note} count the # of falls",
        "prompt: Read this.  # {note}",
        "prompt: Read {note}\n  # Question",
        "system: A # means a fracture.\nprompt: '{note}'",
        "by: Bed #2\nprompt: '{note}'",
    ],
)
def test_text_that_yaml_cuts_at_a_hash_is_refused(cli, lines):
    assert 's.yaml: Line 3 of the file is cut at " #"' in cli("prompts", write_scenario(lines), code=2).err


@pytest.mark.parametrize(
    "lines",
    [
        "prompt: 'Read {note} #1' # quoted",
        "prompt: |- # a block\n  Read {note} #1",
        "prompt: Read {note}\n# A comment.\ncriteria: clinical_note # built in",
        "prompt: Read {note}  # A comment.",
    ],
)
def test_comments_stay_comments(cli, lines):
    done = cli("prompts", write_scenario(lines))
    assert (done.lines[0]["prompt"], done.err) == ("Read Slipped #1" if "#1" in lines else "Read Slipped", "")


@pytest.mark.parametrize("rubric", ["criteria: Count the # of errors.", "axes:\n  safety: No missed # of the hip."])
def test_a_rubric_that_is_cut_at_a_hash_is_refused(cli, rubric):
    notes_folder(1), Path("r.yaml").write_text(rubric)
    assert 'is cut at " #"' in cli(*RUN, "--judge", "openai/j", "--rubric", "r.yaml", code=2).err


def repeat(name, count):
    return ", ".join(f"k{number}: *{name}" for number in range(count))


WIDE = f"recode: {{a: &a {{b: &b [{'x, ' * 100}], {repeat('b', 100)}}}, {repeat('a', 100)}}}"
LONG = f"recode: {{a: &a {'x' * 100_000}, {repeat('a', 300)}}}"
DEEP = "\n".join(["k0: &k0 x", *(f"k{n + 1}: &k{n + 1} [[[*k{n}]]]" for n in range(20))])


@pytest.mark.parametrize(
    ("text", "says"), [(WIDE, "aliases"), (LONG, "aliases"), (DEEP, "nested deeper")], ids=["wide", "long", "deep"]
)
@pytest.mark.parametrize(
    "command",
    [["count"], ["test", "--model", "baseline/majority"], [*RUN, "--jury"], [*RUN, "--judge=openai/j", "--rubric"]],
)
def test_the_limits_count_what_aliases_expand_to(cli, text, says, command):
    notes_folder(1), Path("f.yaml").write_text(text)
    assert says in cli(*command, "f.yaml", code=2).err


def test_ordinary_aliases_work(cli):
    file = write_scenario("description: &text 'Read {note}'\nprompt: *text")
    assert cli("prompts", file).lines[0]["prompt"] == "Read Slipped"


@pytest.mark.parametrize("values", [range(10**12), [[["x"] * 1000] * 1000] * 1000], ids=["range", "shared"])
def test_a_dict_may_not_expand_without_limit(values):
    with pytest.raises(minimed.InputError, match="expands past the limit"):
        minimed.load({"table": "t.csv", "reference": "plan", "prompt": "{note}", "by": values})
