"""The base class for benchmarks that read a folder of notes, and take one section of each note as the reference.

The rules are MedHELM's. A section is the text that follows a header, such as "PLAN:", on the same line.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from minimed.data.notes import hash_tree, read_notes
from minimed.data.sources.fixtures import is_fixture
from minimed.data.templates import adapt_template, make_instance
from minimed.errors import InputError
from minimed.formatting import pluralize
from minimed.scenarios.provenance import add_checksum, list_data_folders
from minimed.scenarios.scenario import BaseScenario, NotePrompt
from minimed.scenarios.selection import mark_helm_subset
from minimed.types import About, Benchmark, Funnel, Instance, digest


class SectionScenario(BaseScenario):
    """Makes one instance from each note that has a section to serve as its reference."""

    template: str
    slot = "input"  # the template's only one, for the note
    headers: Sequence[str]  # the reference is the first of these sections that is not empty
    cut_at: Sequence[str]  # the note in the prompt ends just before the earliest of these headers
    public_trees: Sequence[str] = ()  # the Git tree hashes of the folders whose notes are public

    def parse(self, text: str, id: str = "") -> Instance | str:
        """Return the instance for one note, or the reason why the note is dropped.

        The reason is "header_case" if some header appears only in another letter case, "no_header" if none appears, and
        "empty_sections" if no header has text after it on its line.
        """
        text = text.strip()
        upper = text.upper()
        if any(header.upper() in upper and header not in text for header in self.headers):
            return "header_case"
        # A section ends with its line, or where its header appears again.
        sections = {h: text.split(h, 2)[1].partition("\n")[0].strip() for h in self.headers if h in text}
        header = next((header for header, section in sections.items() if section), None)
        if header is None:
            return "empty_sections" if sections else "no_header"
        for marker in self.cut_at:
            text = text.partition(marker)[0].strip()
        section = header.removesuffix(":")
        return make_instance(id, self.template, {self.slot: text}, self.slot, sections[header], section=section)

    def with_template(self, template: str, location: str) -> Self:
        return self._replace(template=adapt_template(template, self.slot, (), location), judge_trim=None)

    def make_note_prompt(self) -> NotePrompt:
        return NotePrompt(
            Benchmark(self.name, [], about=self.describe(About())),
            lambda note, _: make_instance("", self.template, {self.slot: note.strip()}, self.slot, ""),
        )

    def helm_files(self, names: Sequence[str]) -> Sequence[str]:
        """Return the file names among `names` that HELM reads, in HELM's order. By default there are none."""
        return ()

    def find_own_folder(self, data: Path) -> Path | None:
        """Return the folder in `data` that has a published benchmark's name, or that of its upstream folder."""
        if not self.pin:
            return None
        folders = list_data_folders(data, self.name)
        candidates = [*(folder / self.pin.folder for folder in folders), *(f for f in folders if f.name == self.name)]
        return next((folder for folder in candidates if folder.is_dir()), None)

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read the folder of notes `data`, and return its benchmark. `skip_bad_rows` has no effect on notes."""
        if data is None:
            raise InputError(f"{self.name} needs a folder of notes. Pass --data FOLDER.")
        notes, warnings = read_notes(self.find_own_folder(data) or data)
        parsed = {name: self.parse(text, name) for name, text in notes.items()}
        dropped = {name: reason for name, reason in parsed.items() if isinstance(reason, str)}
        instances = [instance for instance in parsed.values() if isinstance(instance, Instance)]
        tree_hash = hash_tree(notes)
        commit = self.pin.commit if self.pin and tree_hash == self.pin.tree_hash else ""
        if self.pin and not commit and not is_fixture(tree_hash):
            warnings.append(f"These are not the pinned {self.pin.title}, so this is not the published benchmark.")
        if not commit:
            warnings += self._describe_fixable_drops(notes, dropped)
        about = About(
            data_hash=digest([tree_hash, self.headers, self.cut_at]),
            prompt_hash=digest([self.template]),
            private=not (tree_hash in self.public_trees or is_fixture(tree_hash)),
            commit=commit,
            funnel=Funnel("files", len(notes), dict(Counter(dropped.values()).most_common())),
            warnings=tuple(warnings),
        )
        benchmark = Benchmark(self.name, instances, about=self.describe(about), dropped=dropped)
        return add_checksum(mark_helm_subset(benchmark, (n for n in self.helm_files(list(notes)) if n not in dropped)))

    def _describe_fixable_drops(self, notes: Mapping[str, str], dropped: Mapping[str, str]) -> list[str]:
        """Return warnings about notes that were dropped only for their formatting, which their owner could fix."""
        wrong_case = sum(reason == "header_case" for reason in dropped.values())
        on_next_line = sum(
            any(notes[name].partition(header)[2].strip() for header in self.headers)
            for name, reason in dropped.items()
            if reason == "empty_sections"
        )
        causes = {
            f"a header is in another letter case (write {', '.join(self.headers)})": wrong_case,
            "the section starts on the next line (it must follow its header on the same line)": on_next_line,
        }
        return [f"{pluralize(n, 'note')} dropped only because {cause}." for cause, n in causes.items() if n]
