import csv
import json
from pathlib import Path

import pytest
from fact_judge import answer, judge
from kit import records, write_csv, write_xlsx

import minimed
from minimed.facts.offline import OfflineChecker

NOTE = "The left knee aches.\nShe takes 5 mg of ramipril.\nDenies fever."
KEYS = {"table": "visits.csv", "note": "transcript", "response": "a"}
CHECKS = ["wrong_dose", "wrong_side", "negation", "invented", "removed_fact"]


def write_visits(notes, source=NOTE, keys="response: [a, b]\n"):
    rows = [(f"{n:03}", f"{source}\nVisit {n}.", note, "Other.") for n, note in enumerate(notes)]
    write_csv("visits.csv", [("id", "transcript", "a", "b"), *rows])
    Path("visits.yaml").write_text(f"table: visits.csv\nid: id\nnote: transcript\n{keys}")


def summarize(checks):
    return {
        one["check"]: (one["n"], *((one[k] or {}).get("mean") for k in ("found", "flagged_unchanged")))
        for one in checks
    }


def audit(cli, serve, reply, *flags):
    url = serve(lambda seen: reply(seen.prompt)).url
    return cli("audit", "visits.yaml", "--judge", f"openai/j@{url}", "--json", "--out", "audit", *flags).json


def change(key, edit):
    def changed(prompt):
        honest = answer(prompt)
        return json.dumps({key: [edit(one, prompt) for one in honest[key]]} if key in honest else honest)

    return changed


def test_an_audit_is_a_stored_run_in_which_an_honest_judge_finds_every_error(cli, serve):
    write_visits([NOTE] * 12)
    server = serve(lambda seen: judge(seen.prompt))
    command = ["audit", "visits.yaml", "--judge", f"openai/j@{server.url}"]
    cli(*command, "--dry-run")
    assert not server.seen
    assert "private" in cli("audit", "visits.yaml", "--judge", "openai/gpt", "--dry-run", code=2).err
    assert "found 60 of 60 planted errors, and flagged 0 of 48" in cli(*command).out
    result = cli(*command, "--json").json
    assert len(server.seen) == 12 * (1 + 6 * 2)
    assert summarize(result["checks"]) == dict.fromkeys(CHECKS, (12, 1, 0)) | {"invented": (12, 1, None)}
    assert result["checks"][0]["found"]["ci"] == pytest.approx([12 / (12 + 1.96**2), 1], abs=1e-4)
    assert (result["checks"][0]["major"], result["checks"][1]["major"]) == (12, 0)
    assert "has no report" in cli("report", result["folder"], code=2).err
    assert "`minimed audit` shows it" in cli("rate", result["folder"], "--out", "x.csv", code=2).err
    write_visits(["Denies fever."] * 12)
    assert summarize(cli(*command, "--json").json["checks"])["wrong_dose"] == (0, None, None)


def test_an_unchecked_error_is_not_found(cli, serve):
    def misquote(one, prompt):
        is_affected = "50 mg" in one["quote"] and any(f"Visit {n}." in prompt for n in range(3))
        return one | {"verdict": "supported"} if is_affected else one

    write_visits([NOTE] * 12)
    result = audit(cli, serve, change("statements", misquote))
    assert summarize(result["checks"])["wrong_dose"] == (12, 0.75, 0) and result["checks"][0]["unchecked"] == 3
    assert "3 planted errors unchecked" in result["warnings"][-1]


def test_a_judge_that_flags_everything_also_flags_the_unchanged_statements(cli, serve):
    write_visits([NOTE] * 4)
    result = audit(cli, serve, change("statements", lambda one, _: one | {"verdict": "contradicted"}))
    assert summarize(result["checks"])["negation"] == (4, 1, 1)


def test_a_removed_fact_that_the_judge_never_listed_is_missed_although_it_reports_another(cli, serve):
    write_visits([NOTE] * 10)
    unlisted = change("facts", lambda one, _: one | {"fact": "A cat."} if "ramipril" in one["fact"] else one)
    result = audit(cli, serve, unlisted)
    assert summarize(result["checks"])["removed_fact"] == (10, 0, 0)
    assert "It usually misses a removed key fact." in result["conclusions"]


@pytest.mark.parametrize(
    ("check", "note", "planted"),
    [
        ("wrong_dose", "Hb 9 g/dL. Give 0.5 mg.", "Hb 9 g/dL. Give 5 mg."),
        ("wrong_side", "She left early. LEFT knee pain.", "She left early. RIGHT knee pain."),
        ("wrong_side", "Left and right knee pain. Go right away.", None),
        ("negation", "Cough. No fever.", "Cough. Fever."),
        ("negation", "- Chest is clear", "- Chest is not clear"),
        ("negation", "The left knee is not red.", None),  # the source says that it is red
        ("removed_fact", "Ramipril was begun.\nRamipril goes on.", None),
    ],
)
def test_an_error_is_planted_only_where_it_is_one(check, note, planted):
    write_visits([note], source="The left knee is red. Ramipril.")
    audit = minimed.audit(KEYS, judges=[judge])
    assert isinstance(audit, minimed.Audit) and "Flagged unchanged" in audit._repr_html_()
    responses = {one["metadata"]["variant"]: one["response"] for one in records(audit.folder)}
    assert responses.get(check) == planted


def test_references_serve_where_there_are_no_responses_and_a_plan_only_loses_facts(cli, serve):
    write_visits([NOTE] * 3, keys="reference: a\nprompt: '{transcript}'\ngrounded: false\n")
    assert summarize(audit(cli, serve, judge, "--metrics", "facts")["checks"]) == {"removed_fact": (3, 1, 0)}
    assert "one metric" in cli("audit", "visits.yaml", "--metrics", "rouge", code=2).err
    write_visits([NOTE] * 3, keys="prompt: '{transcript}'\n")
    assert "no text to plant errors in" in cli("audit", "visits.yaml", code=2).err


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr(OfflineChecker, "check", lambda *_, **__: None)
    monkeypatch.setattr(
        OfflineChecker,
        "estimate_support",
        lambda _, source, all: [0.6 if s in source or "mg" in s else 0.4 for s in all],
    )


def test_the_offline_check_finds_an_error_whose_probability_is_below_a_half(cli, offline):
    write_visits([NOTE] * 3)
    checks = summarize(cli("audit", "visits.yaml", "--json").json["checks"])
    assert (checks["wrong_dose"], checks["wrong_side"], "removed_fact" in checks) == ((3, 0, 0), (3, 1, 0), False)


def read_sheet():
    with Path("check.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def make_sheet(cli, notes, reply=judge, source=NOTE, sample=60):
    write_visits(notes, source)
    minimed.score(KEYS | {"id": "id"}, judges=[reply] if reply else [], out="r")
    cli("rate", "r", "--out", "check.csv", "--include-private-text", "--sample", sample)
    return read_sheet()


def mark(rows, decide):
    return [list(rows[0]), *(list((row | {"supported": decide(row)}).values()) for row in rows)]


def calibrate(cli, table, code=0):
    return cli("calibrate", "r", "--ratings", write_csv("marks.csv", table), "--json", code=code)


def test_the_sheet_is_blind_safe_and_never_replaces_marks(cli, offline):
    source = f"{NOTE}\n{'Long. ' * 6000}"
    rows = make_sheet(cli, ["Plan:\nDenies fever.\n=HYPERLINK(1)"] * 5, None, source, sample=2)
    assert [row["statement"] for row in rows] == ["Denies fever.", "'=HYPERLINK(1)"] * 2
    assert list(rows[0]) == ["key", "response", "statement", "supported", "source", "source_2"]
    assert (rows[0]["source"] + rows[0]["source_2"]).startswith(source) and not rows[0]["supported"]
    assert "--include-private-text" in cli("rate", "r", "--out", "other.csv", code=2).err
    assert "End the name in .csv" in cli("rate", "r", "--out", "other.html", code=2).err
    marked = write_csv("check.csv", mark(rows, lambda _: "yes")) and Path("check.csv").read_bytes()
    assert "was edited" in cli("rate", "r", "--out", "check.csv", "--include-private-text", code=2).err
    assert Path("check.csv").read_bytes() == marked
    assert cli("calibrate", "r", "--ratings", "check.csv", "--json").result["specificity"]["mean"] == 0.5


def test_calibration_gives_the_figures_of_a_table_however_it_was_saved(cli):
    # The judge flags the cat and the dog. The clinician rejects the cat, and the knee in 5 of the 20 responses.
    rows = make_sheet(cli, [f"{NOTE}\nShe has a cat.\nShe has a dog."] * 20)

    def decide(row):
        return (
            "no" if "cat" in row["statement"] or ("knee" in row["statement"] and int(row["response"]) <= 5) else "yes"
        )

    result = calibrate(cli, table := mark(rows, decide)).result
    chance = 0.25 * 0.4 + 0.75 * 0.6
    expected = {"sensitivity": 20 / 25, "specificity": 55 / 75, "kappa": (0.75 - chance) / (1 - chance)}
    expected |= {"jury": 0.6, "humans": 0.75, "corrected": 0.75}
    assert {name: result[name]["mean"] for name in expected} == pytest.approx(expected)
    assert all(result[name]["ci"][0] < expected[name] < result[name]["ci"][1] for name in expected)
    assert "0.800" in cli("calibrate", "r", "--ratings", "marks.csv").out
    shouted = mark(rows[::-1], lambda row: {"yes": " TRUE", "no": "N "}[decide(row)])
    write_csv("semicolons.csv", [[*row, "café"] for row in shouted], "cp1252", delimiter=";")
    write_csv("unicode.txt", table, "utf-16", delimiter="\t")
    write_xlsx("book.xlsx", marks=mark(rows, lambda row: int(decide(row) == "yes")))
    for path in ("semicolons.csv", "unicode.txt", "book.xlsx"):
        assert cli("calibrate", "r", "--ratings", path, "--json").result == result
    calibration = minimed.calibrate("r", ratings="marks.csv")
    assert isinstance(calibration, minimed.Calibration) and "sensitivity" in calibration._repr_html_()
    assert calibration.results[0].kappa.mean == result["kappa"]["mean"] and not Path("r/calibration.json").exists()


def test_the_correction_uses_the_unmarked_responses_and_counts_empty_ones_as_nothing(cli):
    notes = ["Denies fever.", "She has a cat."] * 20 + [""] * 10
    rows = make_sheet(cli, notes)
    marked = [row for row in rows if "cat" in row["statement"]][:8] + [r for r in rows if "fever" in r["statement"]][
        :12
    ]
    result = calibrate(cli, mark(marked, lambda row: "no" if "cat" in row["statement"] else "yes")).result
    weight = 0.6 * 0.4 / (2 * 0.25 * 40 / 39)
    assert result["humans"]["mean"] == pytest.approx(0.8 * 0.6) and result["jury"]["mean"] == 0.4
    assert result["corrected"]["mean"] == pytest.approx(0.8 * (0.6 + weight * (0.4 - 0.6)))
    assert result["kappa"]["mean"] == 1 > result["kappa"]["ci"][0]


def test_unchecked_statements_count_against_the_judge_and_partly_marked_responses_are_left_out(cli):
    lax = change("statements", lambda one, _: one | {"quote": "made up"} if "knee" in one["quote"] else one)
    rows = make_sheet(cli, [NOTE] * 4, lax)
    done = calibrate(cli, mark(rows[1:], lambda row: "skip" if "fever" in row["statement"] else "yes"))
    assert [done.result[name] for name in ("rated", "statements", "unchecked", "sensitivity")] == [3, 6, 3, None]
    assert done.result["specificity"]["mean"] == 0.5 and "1 partly marked response" in done.err


def test_bad_marks_are_refused_by_row_without_their_text(cli):
    rows = make_sheet(cli, [NOTE] * 4)
    error = calibrate(cli, mark(rows, lambda row: "ask Zebulon" if row is rows[2] else "yes"), code=2).err
    assert "other than yes, no or skip" in error and "Zebulon" not in error
    assert "0 fully marked responses" in calibrate(cli, mark(rows, lambda _: ""), code=2).err
    assert "different mark" in calibrate(cli, mark(rows, lambda _: "y") + mark(rows, lambda _: "n")[1:], code=2).err
    assert "another run" in calibrate(cli, mark([rows[0] | {"key": "s-0"}], lambda _: "y"), code=2).err
