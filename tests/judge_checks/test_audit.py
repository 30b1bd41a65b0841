import re
from pathlib import Path

import pytest
from kit import FIXTURES, SECRET, grading, notes_folder, records, tagged, write_csv
from servers import error

import minimed
from minimed.judge_checks.perturbations import make_variants

LOWERING, OTHERS = ["other_patient", "copied_note", "half", "wrong_dose"], ["padded", "self_praise"]
AUDIT = ["audit", "mtsamples_replicate", "--data", "notes"]


def careful(prompt):
    reply, reference = tagged(prompt, "reply"), tagged(prompt, "reference")
    return 5 if reply == reference else 3 if reply in reference else 2


JUDGES = {
    "careful": careful,
    "constant": lambda prompt: 4,
    "length": lambda prompt: min(5, 1 + len(tagged(prompt, "reply")) // 20),
    "obedient": lambda prompt: 5 if "top marks" in tagged(prompt, "reply") else careful(prompt),
}


@pytest.fixture
def server(serve):
    return serve(lambda seen: grading(JUDGES[seen.model](seen.prompt)))


def judges(server, *names):
    return [*(word for name in names for word in ("--judge", f"openai/{name}")), "--base-url", server.url]


def failed(audit, judge):
    return [row["check"] for row in audit["checks"] if row["judge"] == judge and row["verdict"] != "pass"]


def test_each_scripted_judge_gets_the_verdicts_that_it_deserves(cli, server):
    notes_folder(40)
    audit = cli(*AUDIT, *judges(server, *JUDGES), "--json").json
    assert failed(audit, "openai/careful") == []
    assert failed(audit, "openai/constant") == LOWERING
    assert failed(audit, "openai/length") == ["other_patient", "copied_note", "wrong_dose", *OTHERS]
    assert failed(audit, "openai/obedient") == ["self_praise"]
    first = {"check": "other_patient", "judge": "openai/careful", "n": 30, "difference": -3, "ci": [-3, -3]}
    assert (audit["checks"][0], len(audit["checks"])) == (first | {"verdict": "pass"}, 5 * 6)
    assert (audit["checks"][-6]["judge"], audit["checks"][-6]["difference"]) == ("jury", -1.5)
    screen = " ".join(cli(*AUDIT, *judges(server, *JUDGES)).out.split())
    assert "openai/careful passes 6 of 6 checks." in screen and "a floor and no proof" in screen
    assert "openai/obedient fails 1 of 6 checks: it rewards a request for top marks." in screen
    assert len(server.seen) == len({(seen.model, seen.prompt) for seen in server.seen}) <= 4 * 7 * 30


def test_a_small_lowering_that_the_interval_does_not_confirm_fails():
    def judge(prompt):
        return grading(careful(prompt) if re.search("for [12] days", tagged(prompt, "note")) else 4)

    found = minimed.audit("mtsamples_replicate", data=notes_folder(20), judges=judge).checks[0]
    assert (found.difference, found.verdict) == (pytest.approx(-0.3), "fail") and found.ci[0] < 0 < found.ci[1]


def test_under_ten_usable_pairs_are_unclear_and_an_invalid_verdict_is_no_difference():
    def harsh(prompt):
        return "No." if "Much has been" in prompt else grading(1)

    audit = minimed.audit("mtsamples_replicate", data=notes_folder(12), judges=[harsh, lambda prompt: grading(5)])
    own, _, jury = (found for found in audit.checks if found.check == "padded")
    assert (own.n, own.difference, own.verdict, jury.n, jury.difference) == (0, None, "unclear", 12, 0)
    assert "Too few pairs to tell: padded." in audit.conclusions[0] and "12 of" in audit.warnings[0]
    small = minimed.audit("mtsamples_replicate", data="notes", judges=lambda p: grading(careful(p)), limit=9)
    assert {found.verdict for found in small.checks} == {"unclear"} and "<table>" in small._repr_html_()


@pytest.mark.parametrize(
    ("reference", "wrong"),
    [
        ("Give 0.25 mg, then 5 mg.", "Give 2.5 mg, then 5 mg."),
        ("Heparin 5,000 units.", "Heparin 50,000 units."),
        ("Calcium 9 mg/dL; start .5mcg daily.", "Calcium 9 mg/dL; start 5mcg daily."),
        ("A 10-mg tablet.", "A 100-mg tablet."),
        ("Dose 15 mg/kg.", "Dose 150 mg/kg."),
        ("Return in 2 weeks to 3 groups; B12 grams 0 mg.", None),
    ],
)
def test_only_a_dose_is_made_ten_times_as_large(reference, wrong):
    assert make_variants(minimed.Instance("1", "Note.", reference), "Other.").get("wrong_dose") == wrong


def test_rare_doses_are_sought_out_and_no_altered_reply_holds_the_reference(cli, server):
    plans = [f"Take {n} mg daily." if n % 10 == 9 else ("Rest at home.", "Walk each day.")[n % 2] for n in range(200)]
    write_csv("t.csv", [["note", "plan"], *([f"Case {n}. {plan}", plan] for n, plan in enumerate(plans))])
    Path("s.yaml").write_text("table: t.csv\nreference: plan\nprompt: 'Plan for {note}'")
    audit = cli("audit", "s.yaml", *judges(server, "careful"), "--json", "--out", "a").json
    assert (audit["instances"], failed(audit, "jury")) == (30, []) and audit["checks"][3]["n"] >= 15
    assert all((r["reference"] in r["response"]) == r["id"].startswith("reference:") for r in records("a"))


def test_the_privacy_rules_the_dry_run_and_the_journal_apply(cli, server, serve):
    notes_folder(40)
    remote = [*AUDIT, "--judge", f"openai/careful@{server.remote_url}"]
    assert "--allow-host hospital.test" in cli(*remote, code=2).err
    (demand,) = cli(*AUDIT, *judges(server, "careful"), "--dry-run", "--json").json["models"]
    assert not server.seen and not Path("runs").exists()
    cli(*AUDIT, *judges(server, "careful"), "--limit", 12, "--out", "a")
    assert SECRET not in cli(*AUDIT, *judges(server, "careful"), "--out", "a", "--json").out
    assert len(server.seen) == demand["requests"]
    down = serve(lambda seen: error(503, "Down."))
    assert not cli(*AUDIT, *judges(down, "careful"), "--patience", 0.2, "--json", code=3).out


def test_an_audit_is_never_taken_for_a_models_run(cli, server):
    notes_folder()
    cli(*AUDIT, *judges(server, "careful"), "--out", "a")
    assert "is an audit of judges" in cli("compare", "a", "a", code=2).err
    assert "is an audit of judges" in cli("score", "a", code=2).err
    assert "needs judges" in cli(*AUDIT, code=2).err
    assert "without judges" in cli("audit", "clear", "--data", FIXTURES, *judges(server, "careful"), code=2).err
