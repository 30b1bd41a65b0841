"""A strange response gives json-repair, which is slow, only a bounded amount of work."""

import json_repair
import pytest

from minimed.graders.jury.parsing import VerdictRepairer
from minimed.tasks.extraction.responses import STRING_OR_HASH_COMMENT, find_written_values


@pytest.fixture
def repaired(monkeypatch):
    texts, loads = [], json_repair.loads
    monkeypatch.setattr(json_repair, "loads", lambda text: texts.append(text) or loads(text))
    return texts


def test_a_responses_broken_objects_share_one_limit(repaired):
    assert find_written_values(("{b:" + '\\"' * 5000 + "}") * 10, {"a": "a"}) is None
    assert 0 < sum(map(len, repaired)) <= 30_000


def test_no_search_for_a_string_starts_at_an_escaped_quote():
    assert not STRING_OR_HASH_COMMENT.search('\\"a"')


def test_a_deeply_nested_verdict_is_not_repaired(repaired):
    repairer = VerdictRepairer(["clarity"], range(1, 6))
    assert repairer.repair("{clarity: {score: 4,},}", "").scores == {"clarity": 4}
    assert repairer.repair("{clarity:" + "{1" * 500, "") is None and len(repaired) == 1
