"""Check a test's slots, and work out how many cases they give and how long those are, before any is made."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from minimed.data.templates import describe_unfilled_slots, find_slots
from minimed.errors import InputError
from minimed.unit_tests.schema import Definition

# A name in any kind of brackets, or after a dollar sign. It is meant as a slot if the test has values for it.
MARKED_NAME = re.compile(r"\{([^{}]+)\}|\[([^\[\]]+)\]|<([^<>]+)>|\$(\w+)")


class Slots:
    """The slots of one test. Whatever would reach a model or a judge unfilled is refused."""

    def __init__(self, test: Definition, in_prompt: Sequence[str], template: str) -> None:
        """`template` is the prompt into which the notes go, or "" if unknown. `in_prompt` names the values it reads."""
        self.test, self.in_prompt, self.used = test, in_prompt, set[str]()
        self._positions = {name: position for position, name in enumerate(test.values)}
        self._mean = {name: sum(map(len, values)) / max(len(values), 1) for name, values in test.values.items()}
        self._longest = {name: max(map(len, values), default=0) for name, values in test.values.items()}
        edit = "\n".join(test.edit.texts if test.edit else ())
        fields = [text for texts in test.fields.values() for text in texts]
        expected = "\n".join([*test.answers, *(test.checks.texts if test.checks else ()), *fields])
        self._check_filled(edit, "`edit`")
        self._check_filled(expected, "`expect`")
        self._in_every_note, self._in_expect = self._find_names(edit).union(in_prompt), self._find_names(expected)
        # Every case also holds these texts.
        self._shared_slots = Counter(find_slots(f"{template}\n{edit}\n{expected}"))
        self._shared_length = len(template) + len(edit) + len(expected) + (test.edit.pad if test.edit else 0)
        self._note_copies = max((n for name, n in self._shared_slots.items() if name not in test.values), default=1)

    def list_names(self, note: str) -> list[str]:
        """Return the names of the values that a note, the prompt or the edit uses, in the test's order."""
        self._check_filled(note, "a note")
        names = self._find_names(note) | self._in_every_note
        if missing := self._in_expect - names:
            raise InputError(
                f"`expect` has {{{min(missing)}}}, which is not filled. It may use only slots that every note has."
            )
        for name in sorted(names - self.used):
            if not self.test.values[name]:
                raise InputError(f"`values` lists nothing for {{{name}}}, so its notes would be left out. Add a value.")
            if unfilled := describe_unfilled_slots("\n".join(self.test.values[name])):
                raise InputError(f"a value of {{{name}}} has {unfilled}, which is not filled. Move it into the note.")
        self.used |= names
        return sorted(names, key=self._positions.__getitem__)

    def count_combinations(self, note: str) -> int:
        """Return the number of cases that a note gives."""
        return math.prod(len(self.test.values[name]) for name in self.list_names(note))

    def combine_values(self, note: str) -> Iterator[dict[str, str]]:
        """Yield every combination of the values that a note's cases use."""
        names = self.list_names(note)
        for combination in product(*(self.test.values[name] for name in names)):
            yield dict(zip(names, combination, strict=True))

    def measure(self, note: str, cases: int, limit: int | None) -> float:
        """Return at least the number of characters in a note's cases, or in any `limit` of them."""
        total = cases * self._measure_case(note, self._mean)
        return min(total, limit * self._measure_case(note, self._longest)) if limit else total

    def _measure_case(self, note: str, lengths: Mapping[str, float]) -> float:
        """Return the length of one case if its values have these lengths. The slots' own text counts too."""

        def measure_values(slots: Iterable[tuple[str, int]]) -> float:
            return sum(count * lengths.get(name, 0) for name, count in slots)

        filled_note = len(note) + measure_values(Counter(find_slots(note)).items())
        return self._note_copies * filled_note + self._shared_length + measure_values(self._shared_slots.items())

    def _find_names(self, text: str) -> set[str]:
        return {name for name in find_slots(text) if name in self.test.values}

    def _check_filled(self, text: str, where: str) -> None:
        """Raise InputError if the text has something that is meant as a slot, but would stay as it is."""
        values, slots = self.test.values, set(find_slots(text))
        marked = ((match[0], match[match.lastindex or 0].strip()) for match in MARKED_NAME.finditer(text))
        misspelt = (mark for mark, name in marked if name in values and name not in slots)
        if unfilled := describe_unfilled_slots(text, values) or next(misspelt, "")[:60]:
            raise InputError(
                f"in {where}, {unfilled} is not filled. "
                "Write a slot as {name}, with only letters, digits and spaces, and list its `values`."
            )
