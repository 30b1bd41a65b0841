"""List what `minimed fetch` puts into the cache, so that benchmarks can later run with no network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from minimed.errors import InputError, describe_unknown_name
from minimed.scenarios import registry
from minimed.scenarios.scenario import BaseScenario
from minimed.settings import DownloadSettings
from minimed.sources.downloads import fetch_pinned
from minimed.sources.tokenizer import fetch_tokenizer
from minimed.types import MEDHELM


@dataclass(frozen=True)
class Download:
    """One thing to fetch. `fetch` returns its path in the cache, and `credit` names its authors."""

    name: str
    fetch: Callable[[DownloadSettings], Path]
    credit: str = ""


TOKENIZER = Download("tokenizer", partial(fetch_tokenizer, into_cache=True))


def list_downloads(names: Sequence[str]) -> list[Download]:
    """Return what the named scenarios need. Raise InputError for one that is unknown, or has nothing to download."""
    classes = registry.list_classes()
    downloads: dict[str, Download] = {}
    for name in names:
        full_name = registry.find_name(name.partition(":")[0])
        if not full_name and name != MEDHELM:
            raise InputError(describe_unknown_name("scenario", name, [*registry.list_pins(), MEDHELM]))
        scenarios = [scenario for known, scenario in classes.items() if name == MEDHELM or known == full_name]
        if not (needed := [download for scenario in scenarios for download in _list_needs(scenario)]):
            raise InputError(f"{name} is not published. Pass your own table as --data.")
        downloads |= {download.name: download for download in needed}
    # The tokenizer comes last, since it is the only one from another host than GitHub.
    return sorted(downloads.values(), key=lambda download: download is TOKENIZER)


def _list_needs(scenario: type[BaseScenario]) -> Iterator[Download]:
    for name, pin in ((scenario.name, scenario.pin), (f"corrected {scenario.name}", scenario.corrected_pin)):
        if pin:
            yield Download(name, partial(fetch_pinned, pin, credit=False), pin.download_message)
    if scenario.helm_source:
        yield Download(f"HELM's text for {scenario.name}", scenario.helm_source.fetch)
    if scenario.uses_tokenizer:
        yield TOKENIZER
