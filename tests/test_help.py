"""What `help()` tells a user of the public interface."""

import dataclasses
import inspect
import re
import typing

import pytest

import minimed

PUBLIC = [getattr(minimed, name) for name in minimed.__all__ if not name.startswith("_")]


def find_dataclasses(hints, found):
    """Collect the dataclasses among these type hints, their bases, and those that their fields lead to."""
    for hint in hints:
        find_dataclasses(typing.get_args(hint), found)
        if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint not in found:
            found.append(hint)
            find_dataclasses([*hint.__bases__, *(field.type for field in dataclasses.fields(hint))], found)
    return found


def list_explained(value):
    """Return the names that have a line such as "name: A sentence" in a docstring."""
    return set(re.findall(r"^ +\*{0,2}(\w+): \S+", value.__doc__ or "", re.MULTILINE))


@pytest.mark.parametrize("function", list(filter(inspect.isfunction, PUBLIC)), ids=lambda function: function.__name__)
def test_a_public_function_explains_every_argument(function):
    assert set(inspect.signature(function).parameters) <= list_explained(function)


@pytest.mark.parametrize("cls", find_dataclasses(PUBLIC, []), ids=lambda cls: cls.__name__)
def test_a_public_class_explains_every_field(cls):
    declared = {field.name for field in dataclasses.fields(cls)} & inspect.get_annotations(cls).keys()
    assert {name for name in declared if not name.startswith("_")} <= list_explained(cls)


def test_the_base_class_of_table_scenarios_explains_every_attribute():
    attributes = {name for name in vars(minimed.RowScenario) if not name.startswith("_")}
    methods = {name for name in attributes if inspect.isfunction(getattr(minimed.RowScenario, name))}
    assert (attributes | inspect.get_annotations(minimed.RowScenario).keys()) - methods <= list_explained(
        minimed.RowScenario
    )
    assert all(inspect.getdoc(getattr(minimed.RowScenario, name)) for name in methods)
