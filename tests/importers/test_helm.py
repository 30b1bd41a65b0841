import json
from pathlib import Path

from kit import records, write_csv


def helm_state(id, prompt, right, reply):
    references = [{"output": {"text": letter}, "tags": ["correct"] if letter == right else []} for letter in "ABC"]
    result = {"success": reply is not None, "completions": [{"text": reply}]}
    return {
        "instance": {"id": id, "references": references},
        "request": {"model": "x/y", "prompt": prompt},
        "result": result,
    }


def test_a_helm_run_is_matched_by_prompt_even_when_two_rows_share_one(cli):
    write_csv("homelessness.csv", [["text", "result_human"], ["Same.", 1], ["Same.", 0], ["Other.", 2]])
    same = cli("prompts", "clear", "--data", ".").lines[0]["prompt"]
    Path("helm").mkdir()

    def score(*states, code=0):
        Path("helm/scenario_state.json").write_text(json.dumps({"request_states": states}))
        return cli("score", "clear", "--data", ".", "--predictions", "helm", "--out", "r", code=code)

    assert "match none of ours: id0" in score(helm_state("id0", "Another prompt", "A", "A"), code=2).err
    assert "has no response" in score(helm_state("id0", same, "A", None), code=2).err
    assert "2 of the 3" in score(helm_state("id1", same, "B", "B"), helm_state("id0", same, "A", "C")).err
    assert [(r["id"], r["scores"]["exact_match"]) for r in records("r")] == [("2", 1), ("1", 0)]
