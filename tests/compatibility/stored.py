"""Helpers for the tests of what each release stored."""

import json
import re
import shutil
from pathlib import Path

import pytest
from kit import FIXTURES

# What a run did to get its responses, which a second run does not do again.
TRAFFIC = {"received", "from_folder", "from_cache", "folder", "execution_id"}

REWORDED = {  # in warnings
    "some are not independent": "rows repeat a note or share a cluster",
    "replies": "responses",
    "reply": "response",
}


def unpack(commit):
    shutil.copytree(Path(__file__).with_name(commit), ".", dirs_exist_ok=True)
    Path("fixtures").symlink_to(FIXTURES)


def restore(name):
    """A copy of a stored run, under the name that the release gave it."""
    return shutil.copytree(Path("runs", name), Path("runs", Path("runs", f"{name}.name").read_text()))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def reword(text):
    return re.sub("|".join(REWORDED), lambda match: REWORDED[match[0]], text)


def assert_holds(new, old, ignored=frozenset()):
    """Everything that was stored is still there. New fields may stand beside it."""
    if isinstance(old, dict):
        for key in old.keys() - ignored:
            assert_holds(new[key], old[key], ignored)
    elif isinstance(old, list):
        for ours, theirs in zip(new, old, strict=True):
            assert_holds(ours, theirs, ignored)
    elif isinstance(old, str) and isinstance(new, str):
        assert reword(new) == reword(old), (new, old)
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), (new, old)


def as_stored(value):
    return json.loads(json.dumps(value, default=lambda v: {name: getattr(v, name) for name in v.__dataclass_fields__}))
