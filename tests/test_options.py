"""The options' checks, and the files that are written from their declarations."""

import runpy
import traceback
from pathlib import Path

import numpy as np
import pytest
from kit import ROOT, SECRET

import minimed
from minimed.options import parse_options

GENERATED = runpy.run_path(str(ROOT / "docs/options.py"))["FILES"]


@pytest.mark.parametrize("path", GENERATED)
def test_what_is_written_from_the_declarations_is_current(path):
    assert (ROOT / path).read_text() == GENERATED[path](), "run ./dev docs"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("limit", SECRET, "--limit must be a whole number above 0"),
        ("max_tokens", True, "--max-tokens must be a whole number above 0"),
        ("trials", 101, "--trials must be a whole number from 1 to the limit of 100"),
        ("timeout", float("nan"), "--timeout must be a number of seconds"),
        ("patience", float("inf"), "--patience must be a number of seconds"),
        ("threshold", 5, "--threshold must be a number from 0 to 1"),
        ("prevalence", 1, "--prevalence must be above 0 and below 1"),
        ("offline", SECRET, "`offline` must be True or False"),
        ("base_url", [SECRET], "`base_url` must be text"),
        ("allow_hosts", [[SECRET]], "`allow_hosts` must be text"),
        ("system", " ", "--system is blank"),
        ("by", ["sex", " "], "--by must be the name of a column"),
        ("subset", SECRET, '--subset takes only "helm"'),
        ("rubric", [SECRET], "`rubric` must be a path"),
        ("progress", SECRET, "`progress` must be a function"),
        ("params", SECRET, "--param takes KEY=VALUE"),
        ("dry_run", True, 'Unknown option "dry_run"'),
    ],
)
def test_a_wrong_value_is_refused_by_name_and_not_quoted(name, value, message):
    with pytest.raises(minimed.InputError, match=message) as caught:
        minimed.evaluate("shc_bmt_med", "baseline/majority", **{name: value})
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_loose_forms_are_accepted_and_no_value_is_in_the_repr():
    given = {"limit": np.int64(3), "by": " sex ", "out": "~/run", "rubric": "helm", "params": {"user": SECRET}}
    options = parse_options(given)
    assert (options.limit, options.by, options.out, options.rubric) == (3, ("sex",), Path.home() / "run", "helm")
    assert type(options.limit) is int and SECRET not in repr(options)


@pytest.mark.parametrize("function", [minimed.score, minimed.audit])
def test_an_option_of_another_function_is_refused(function):
    with pytest.raises(minimed.InputError, match=f"`system` does not apply to {function.__name__}"):
        function("mtsamples_replicate", system="Be brief.")
