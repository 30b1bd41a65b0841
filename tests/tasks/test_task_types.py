"""Only the task types, the scenarios and the migrations may tell the kinds of task apart by their fields."""

import ast
import re

import pytest
from kit import ROOT

SOURCE = ROOT / "src/minimed"
FIELDS = ("choices", "classes", "choice", "options")  # each is empty for some kinds of task
MAY_ASK = ("tasks/", "scenarios/", "benchmarks/", "registry.py", "store/migrations.py", "store/figures.py")


def list_conditions(node):
    """Return the expressions that this node tests for being empty or None."""
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test) | ast.UnaryOp(ast.Not(), test):
            return [test]
        case ast.BoolOp(values=tests) | ast.comprehension(ifs=tests) | ast.Call(ast.Name("bool"), tests):
            return tests
        case ast.Compare(left, comparators=[ast.Constant(None)]) | ast.NamedExpr(value=left):
            return [left]
    return []


def find_guesses(code):
    conditions = [test for node in ast.walk(ast.parse(code)) for test in list_conditions(node)]
    return [test.lineno for test in conditions if isinstance(test, ast.Attribute) and test.attr in FIELDS]


@pytest.mark.parametrize(
    "code",
    [
        "if benchmark.choices: pass",
        "x = 1 if result.choice is None else 2",
        "x = [r for r in results if not r.about.classes]",
        "x = result.choice and result.choice.majority",
        "x = bool(instance.options)",
    ],
)
def test_a_guess_from_an_empty_field_is_found(code):
    assert find_guesses(code)


def test_no_other_module_guesses_the_kind_of_task():
    modules = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    guesses = {name: find_guesses(path.read_text()) for name, path in modules.items() if not name.startswith(MAY_ASK)}
    assert len(guesses) > 100
    assert {name: lines for name, lines in guesses.items() if lines} == {}


def test_no_template_guesses_the_kind_of_task():
    guess = re.compile(rf"\b(?:if|not|and|or) [\w.]+\.(?:{'|'.join(FIELDS)})\b(?![.\[])")
    assert guess.search("{% if result.choice %}")
    assert [path.name for path in SOURCE.glob("report/templates/*.html") if guess.search(path.read_text())] == []
