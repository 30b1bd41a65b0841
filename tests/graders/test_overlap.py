import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import FIXTURES
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer

from minimed import Instance, load
from minimed.graders.bertscore import BERTScore
from minimed.graders.rouge import Rouge
from minimed.graders.stemming import IRREGULAR, STEP_2_RULES, STEP_3_RULES, STEP_4_RULES, stem

ORACLE = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
WORDS = ["running", "runs", "run", "dying", "skies", "the", "2.5mg", "İ", "µg", "{", "\n", "was", "Patients", "patient"]
TEXTS = st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=30).map(" ".join)


@given(TEXTS, TEXTS)
def test_rouge_equals_rouge_score(reference, reply):
    (ours,) = Rouge().score([Instance("1", "", reference)], [reply])
    assert list(ours.values()) == pytest.approx(
        [s.fmeasure for s in ORACLE.score(reference, reply).values()], abs=1e-12
    )


def test_stems_equal_nltks_for_every_pair_of_endings():
    roots = ["", *"b y a t sk ab yy hop toy geo fizz fall agre relat conflat x1".split()]
    inflections = "s ss sses ies ied eed ed ing y e ll ly ally alli logy ion sion".split()
    endings = ["", *STEP_2_RULES, *STEP_3_RULES, *STEP_4_RULES, *inflections]
    words = {root + first + second for root in roots for first in endings for second in endings}
    assert_stems_equal(words | set(IRREGULAR))


def test_stems_equal_nltks_for_every_word_of_the_real_notes(reference):
    notes = " ".join(path.read_text().lower() for path in (reference / "data").rglob("*.txt"))
    assert_stems_equal(set(re.findall("[a-z0-9]+", notes)))


def assert_stems_equal(words):
    theirs = PorterStemmer().stem
    assert len(words) > 10_000
    assert [word for word in words if len(word) > 3 and stem(word) != theirs(word)] == []


@pytest.mark.models
def test_bertscore_equals_bert_score_scores_empty_as_0_and_counts_cuts():
    import bert_score

    instances = load("mtsamples_replicate", data=FIXTURES).instances
    replies = ["Start an inhaler.", instances[1].input * 20, "{Furosemide daily.}", " \n\u200b", "[SEP]"]
    (metric := BERTScore()).check(offline=False, download=True)
    ours = metric.score(instances, replies)
    texts, references = [*replies[:2], "Furosemide daily."], [i.reference for i in instances[:3]]
    theirs = bert_score.score(texts, references, model_type="distilbert-base-uncased", num_layers=5)
    for name, values in zip("prf", theirs, strict=True):
        assert [grade.scores[f"bertscore_{name}"] for grade in ours] == pytest.approx(
            [*values.tolist(), 0, 0], abs=1e-4
        )
    assert [grade.data["bertscore_cut"] for grade in ours] == [0, 1, 0, 0, 0]
