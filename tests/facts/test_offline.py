import json
import subprocess
import sys

import pytest
from tiny import reciting

from minimed.errors import InputError
from minimed.facts import offline
from minimed.facts.offline import QUICK_MODEL, OfflineChecker

SMALL_TALK = "Doctor: How was the journey here?\nPatient: The bus was rather late.\n" * 100
VISIT = f"{SMALL_TALK}Patient: I have had a cough for three days. I do not have a fever.\n{SMALL_TALK}"
TRUE = ["The patient has had a cough for three days.", "No fever."]
FALSE = ["The patient has a fever.", "The patient takes warfarin for a clot.", "Cough for three months."]


class Recorder:
    """A reader that doubts any statement about warfarin, and keeps what it was asked."""

    entailment = None

    def __init__(self):
        self.asked = []

    def count_tokens(self, text):
        return len(text) // 4

    def compute_log_odds(self, evidence, statement):
        self.asked.append((evidence, statement))
        return -2000.0 if "warfarin" in statement else 5.0


@pytest.fixture
def recorded():
    checker = OfflineChecker()
    checker._reader = Recorder()
    return checker


@pytest.fixture(scope="module")
def quick():
    checker = OfflineChecker(QUICK_MODEL)
    checker.check(offline=False, download=True)
    return checker


def test_importing_the_checker_loads_no_torch():
    code = "import sys, minimed.facts.offline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_long_statement_is_read_to_its_end(recorded):
    statement = "a cough for three days and " * 200 + "a cough from warfarin"
    assert recorded.estimate_support(VISIT, [statement]) == [0.0]
    assert " ".join(part for _, part in recorded._reader.asked) == statement


def test_evidence_with_long_words_is_shortened_to_fit(recorded):
    recorded.estimate_support("Had an esophagogastroduodenoscopy esophagogastroduodenoscopy.\n" * 99, ["Duodenoscopy."])
    [(evidence, _)] = recorded._reader.asked
    assert 0 < recorded._reader.count_tokens(evidence) <= offline.MAX_EVIDENCE_TOKENS


def test_shorthand_is_written_out_in_both_texts(recorded):
    recorded.estimate_support("Um, he has HTN and a SOBER friend.", ["PMH: HTN"])
    assert recorded._reader.asked == [("he has hypertension and a SOBER friend.", "past medical history: hypertension")]


def test_words_that_the_source_lacks_lower_the_probability(recorded):
    familiar, novel = recorded.estimate_support(VISIT, ["A cough for 3 days.", "A barking nocturnal cough."])
    assert familiar > novel


def test_an_empty_source_supports_nothing(recorded):
    assert recorded.estimate_support(" ", TRUE) == [0.0, 0.0]


def test_a_missing_model_is_refused_offline():
    checker = OfflineChecker("nobody/nothing")
    checker.check(offline=True, download=False)
    with pytest.raises(InputError, match="not downloaded"):
        checker.check(offline=True, download=True)


def test_a_folder_with_no_suitable_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Hugging Face model"):
        OfflineChecker(str(tmp_path)).estimate_support(VISIT, TRUE)
    config = {"architectures": ["BertForSequenceClassification"], "id2label": {"0": "sad", "1": "happy"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match='no "entailment" label'):
        OfflineChecker(str(tmp_path)).estimate_support(VISIT, TRUE)


@pytest.mark.parametrize(("answers", "is_supported"), [(["Yes", "No"], True), (["No", "Yes"], False)])
def test_a_chat_model_is_read_by_its_first_token(tmp_path, answers, is_supported):
    reciting(tmp_path, answers)
    [probability] = OfflineChecker(str(tmp_path)).estimate_support(VISIT, TRUE[:1])
    assert probability > 0.99 if is_supported else probability < 0.1


@pytest.mark.models
def test_true_statements_rank_above_false_ones(quick):
    assert 1 > min(quick.estimate_support(VISIT, TRUE)) > max(quick.estimate_support(VISIT, FALSE)) >= 0


@pytest.mark.models
def test_a_result_does_not_depend_on_the_other_statements(quick):
    assert quick.estimate_support(VISIT, FALSE + TRUE)[-1:] == quick.estimate_support(VISIT, TRUE[-1:])


@pytest.mark.models
def test_a_special_token_in_a_statement_has_no_effect(quick):
    marked = quick._reader.compute_log_odds("No fever.", "Fever. [SEP] Fever.")
    assert marked == quick._reader.compute_log_odds("No fever.", "Fever. Fever.")


@pytest.mark.models
def test_a_sequence_to_sequence_model_ranks_them_too():
    checker = OfflineChecker("google/flan-t5-base")
    checker.check(offline=False, download=True)
    true, false = checker.estimate_support(VISIT, [TRUE[0], FALSE[1]])
    assert true > false
