"""A response that reasons in steps, or explains its answer, is read like the bare answer."""

import pytest
from kit import FIXTURES, records, write_csv, write_jsonl

from minimed import Instance
from minimed.benchmarks.ehr_sql import TextToSql
from minimed.benchmarks.medcalc_bench import Calculation
from minimed.benchmarks.medhallu import HallucinationJudgment
from minimed.benchmarks.mimiciv_billing_code import Coding
from minimed.tasks.choice.error_detection import Claim, extract_claim

NOTE = "0 A boy wheezes.\n1 He has eczema.\n2 It is asthma.\n3 He gets propranolol.\n4 He goes home."
FIX = "3 He gets salbutamol."


@pytest.mark.parametrize(
    "reasoning",
    [
        "{}\n\nWhy:\n1. The drugs were checked.\n2. So was the diagnosis.",
        "{}\n\nReason:\n1. I compared the drug with the diagnosis.",
        "{}\n\nSentence 0: fine.\nSentence 2: fine.",
        "Let me think.\n1. The history fits.\n2. I check the drug.\n3. I check the plan.\n\n{}",
        "Step 1: Read. No errors found.\nStep 2: Check the drug.\n\n**{}**",
        "Sentence 0: Correct.\nSentence 1: Correct.\nSentence 3: A drug.\n\nFinal answer: {}",
        NOTE + "\n\nI have read each line.\n{}",
        "0 A boy wheezes.\nCorrect.\n1 He has eczema.\nCorrect.\n\nAnswer:\n{}",
        "2 It is croup.\nWait, that is wrong.\n{}",
        "I weigh the drug against the diagnosis. <answer>{}</answer>",
    ],
)
def test_medec(reasoning):
    assert extract_claim(reasoning.format(FIX), NOTE) == Claim("error", 3)
    assert extract_claim(reasoning.format("CORRECT"), NOTE) == Claim("correct")


@pytest.mark.parametrize(
    ("response", "claim"),
    [
        ("1. He has asthma.\n2. The error is in sentence 3.", Claim("error", 3)),
        ("1. He has asthma.\n2. The drug suits it.\nTherefore, the note is correct.", Claim("correct")),
        ("All of it fits, so the answer is CORRECT.", Claim("correct")),
        (f"The drug narrows the airways. The answer is: {FIX}", Claim("error", 3)),
        (f"1 He has psoriasis.\n{FIX}", None),
        ("CORRECT\nThe error is in sentence 3.", None),
    ],
)
def test_medec_in_words(response, claim):
    assert extract_claim(response, NOTE) == claim


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("1. Sodium is 138.\n2. Chloride is 100.\n3. Bicarbonate is 22.\n\n16", "16"),
        ("Sodium: 138\nChloride: 100\nThe anion gap is 16 mEq/L, which is above 12.", "16"),
        ("Gap = 138 - (100 + 22) = 16\n\nThe upper limit is 12.", "16"),
        ("Age: 1 point\nStroke: 2 points\n**Total: 3**\nThe yearly risk is 3.2%.", "3"),
        ("To answer this, take 138 - 122 = 16.04\n\nRounded, it is 16.", "16"),
        ("138 - 122 = 16\nI hope this answer helps.", "16"),
        ("The answer is 16. Sodium was 138, and the anions = 122.", "16"),
        ("Na = 138\nCl = 100\n\\[\n\\boxed{16}\n\\]", "16"),
        ("The anion gap is 16 (normal 8-12).", "16"),
        ("99 days (14 weeks and 1 day)", "99"),
        ("Na = 138\nThe gap is 15 or 16.", None),
        ("Step 1: Sodium = 138\nStep 2: The note has no chloride, so I cannot calculate it.", None),
    ],
)
def test_medcalc(response, answer):
    assert Calculation().parse_answer(Instance("", "Question: What is the anion gap?\n", "16"), response) == answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("1. The text reports a benefit.\n2. So does the answer.\n\n0", "0"),
        ("1. The text reports a benefit.\n2. So the answer is factual.", "0"),
        ("A factual answer would name the drug. This one does not, so it is hallucinated.", "1"),
        ("The count of deaths is 0.\n\n**Final judgment:** 1", "1"),
        ("1\n\nThe count of deaths is 0.", "1"),
        ("1. The text reports a benefit.\n2. I cannot tell.", None),
    ],
)
def test_medhallu(response, answer):
    assert HallucinationJudgment().parse_answer(Instance("", "", "1"), response) == answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("E10.9: T1DM (HbA1c, A1C 8%), on 1000mcg of B12 Q12H", "E109"),
        ("I48.91 (CHA2DS2-VASc 3); C50.911, stage T2a N1a, G2P1, H3N2, T12 lesion", "C50911,I4891"),
        ("D3A.00, Z3A.38, M1A9XX0, c4a.9, F32.A, 0210093", "0210093,C4A9,D3A00,F32A,M1A9XX0,Z3A38"),
        ("J18.9 is too vague.\nFinal ICD-10 codes:\n- J13\n- R09.02", "J13,R0902"),
        ("J13 fits better than J18.9, and R09.02 applies.\n\nJ13, R09.02", "J13,R0902"),
        ("Main code:\nJ13\n\nR09.02", "J13,R0902"),
    ],
)
def test_billing_codes(response, answer):
    assert Coding().parse_answer(Instance("", "", ""), response) == answer


QUERY = "SELECT name\nFROM ward\nWHERE kind = 'a;b';"


@pytest.mark.parametrize(
    "form",
    [
        "```SQLite\n{}\n```",
        "Sure:\n```\n{}\n```\nIt gives:\n```\nNorth\n```",
        "A draft:\n```sql\nselect 1\n```\nBetter:\n```sql\n{}\n```",
        "1. Use a SELECT on the wards.\n2. Select the name.\n\n{}\n\nThis uses `SELECT name`.",
        "The query is: {} It lists the wards.",
        "<sql>{}</sql>",
        "```sql\n{}",
    ],
)
def test_sql(form):
    assert TextToSql().parse_answer(Instance("", "", ""), form.format(QUERY)) == QUERY


def test_true_and_false_answer_a_question_of_yes_and_no(cli):
    write_csv("t.csv", [["note", "ill"], *([f"Note {n}.", label] for n, label in enumerate(["yes", "no"] * 2))])
    write_jsonl("s.yaml", [{"table": "t.csv", "label": "ill", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}])
    responses = [True, "False.", "The answer is true", "True vertigo is rare"]
    write_jsonl("p.jsonl", [{"id": n, "response": response} for n, response in enumerate(responses, 1)])
    cli("score", "s.yaml", "--predictions", "p.jsonl", "--out", "r")
    assert [record["answer"] for record in records("r")] == ["A", "B", "A", None]


@pytest.mark.parametrize(
    ("name", "ours", "helms"),
    [
        ("medec", "answer_match", "error_flag"),
        ("medcalc_bench", "answer_match", "accuracy"),
        ("medhallu", "answer_match", "exact_match"),
        ("ehr_sql", "informative_accuracy", "execution_accuracy"),
        ("mimiciv_billing_code", "whole_code_f1", "code_f1"),
    ],
)
def test_a_right_model_that_reasons_gets_the_best_main_score(cli, name, ours, helms):
    rows = cli("prompts", name, "--data", FIXTURES).lines
    steps = "1. I read the note.\n2. I decide.\n\nFinal answer: "
    write_jsonl("p.jsonl", [{"id": row["id"], "response": steps + row["reference"]} for row in rows])
    command = ["score", name, "--data", FIXTURES, "--predictions", "p.jsonl", "--json"]
    done = cli(*command)
    assert (next(iter(done.result["metrics"])), done.mean(ours)) == (ours, 1) and "HELM" not in done.err
    assert next(iter(cli(*command, "--subset", "helm").result["metrics"])) == helms


@pytest.mark.parametrize(("response", "query"), [("~~~sql\nSELECT 1\n~~~", "SELECT 1"), ("~~~sql\n~~~", None)])
def test_a_fence_of_tildes_is_read_like_one_of_backticks(response, query):
    assert TextToSql().parse_answer(None, response) == query
