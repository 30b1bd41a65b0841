"""Check, lock and write a run's folder.

A folder belongs to one run. Its run.json holds that run's identity (see identity.py), so that the same run can resume
in it and any other is refused.
"""

import json
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minimed.data.storage import GITIGNORE, make_private_folder, remove_temporary_files, write_atomically
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.store.identity import differs_only_in_data
from minimed.store.journal import IMPORTED_MODEL_NAME, JOURNAL_FILE, JournalKey, read_journal
from minimed.store.migrations import reject_newer_format
from minimed.store.parameters import hide_parameters
from minimed.store.results import FORMAT, Record, Summary, to_dict
from minimed.store.run import API_ERRORS_FILE, IDENTITY_FILE, INSTANCES_FILE, SUMMARY_FILE
from minimed.types import Benchmark

# Files that do not make a folder count as used: those left by a run killed at its start, and those of file managers.
HARMLESS_FILE_NAME = re.compile(r"\.lock|\..+\.\d+\.part|\.DS_Store|Thumbs\.db|desktop\.ini")


def check_folder(folder: Path, identity: Mapping[str, Any], requests: Iterable[JournalKey]) -> None:
    """Raise InputError if the folder holds another run or unrelated files. Nothing is written.

    `requests` are the keys of the requests to the evaluated model. A folder that has responses to some of them is this
    run's, even if its run.json is lost or the table has been edited.
    """
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give --out a new folder.")
    if (stored := _read_identity(folder)) is None:
        _check_without_identity(folder, requests)
        return
    differences = _describe_differences(stored, identity)
    if not differences or not _has_responses_or_results(folder):
        return
    if not (differs_only_in_data(stored, identity) and _has_answered_any(folder, requests)):
        raise InputError(
            f"{folder}: holds another run. These differ: {join_truncated(differences)}. Give --out a new folder."
        )


def check_parent_folder(folder: Path, models: Container[str]) -> None:
    """Raise InputError if this path cannot hold a run folder for each of several models.

    It may be the run of one of them, to which the user has added the others.
    """
    is_a_run = (folder / IDENTITY_FILE).exists() or (folder / JOURNAL_FILE).exists()
    if folder.is_file() or (is_a_run and (_read_identity(folder) or {}).get("model") not in models):
        raise InputError(f"{folder}: is a file or one model's run. For several models, give --out another folder.")


def has_other_data(folder: Path, identity: Mapping[str, Any]) -> bool:
    """Return whether the folder holds results of this run on an earlier version of its data."""
    stored = _read_identity(folder)
    return bool(stored and stored != identity and differs_only_in_data(stored, identity) and has_finished(folder))


def has_other_settings(folder: Path, scoring_hash: str) -> bool:
    """Return whether the folder holds a complete result that was scored with other settings."""
    return has_complete_result(folder) and _read_json(folder / IDENTITY_FILE).get("scoring") != scoring_hash


def is_from_before_0_3(folder: Path) -> bool:
    """Return whether the folder holds a run that was started when every run followed HELM's protocol."""
    stored = _read_json(folder / IDENTITY_FILE)
    return bool(stored) and not stored.get("scoring") and _has_responses_or_results(folder)


def has_complete_result(folder: Path) -> bool:
    """Return whether the folder holds scores."""
    return bool(_read_json(folder / SUMMARY_FILE).get("complete"))


def _read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file, or an empty one if the file is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def has_finished(folder: Path) -> bool:
    """Return whether the last run in this folder got all the responses that it asked for."""
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        return not any(model["missing"] for model in (summary["model"], *summary["judges"]))
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _has_answered_any(folder: Path, requests: Iterable[JournalKey]) -> bool:
    """Return whether the folder has a response to any of these requests, from whichever endpoint."""
    answered = {(key.name, key.request) for key in read_journal(folder).completions}
    return any((key.name, key.request) in answered for key in requests)


def _check_without_identity(folder: Path, requests: Iterable[JournalKey]) -> None:
    """Raise InputError unless a folder with no readable run.json is unused, or has responses to this run's requests."""
    if _has_answered_any(folder, requests):
        return
    if read_journal(folder).completions:
        raise InputError(
            f"{folder}: its {IDENTITY_FILE} is lost or damaged, and its responses are another run's. "
            "That run's own command mends it. For this one, give --out a new folder."
        )
    if runs := sorted(path.parent.name for path in folder.glob(f"*/{IDENTITY_FILE}")):
        raise InputError(
            f"{folder}: is a folder of runs ({join_truncated(runs)}). Give --out one of them, or a new one."
        )
    if names := [path.name for path in sorted(folder.iterdir()) if not _is_harmless(path)]:
        raise InputError(f"{folder}: holds other files ({join_truncated(names)}). Give --out a new or empty folder.")


def _is_harmless(path: Path) -> bool:
    """Return whether a folder that holds this file can still count as unused."""
    if path.name == ".gitignore":
        return path.read_bytes() == GITIGNORE.encode()
    return bool(HARMLESS_FILE_NAME.fullmatch(path.name))


def _read_identity(folder: Path) -> dict[str, Any] | None:
    """Return the identity in a folder's run.json, or None if the file is missing or damaged."""
    try:
        stored = json.loads((folder / IDENTITY_FILE).read_bytes())
        reject_newer_format(folder, stored["format"], FORMAT, "Upgrade, or give --out a new folder.")
        identity = dict(stored["identity"])
        if "parameters" in identity:  # earlier releases stored their values
            identity["parameters"] = hide_parameters(dict(identity["parameters"]))
        return identity
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def read_stored_parameters(folder: Path) -> dict[str, Any]:
    """Return the request parameters just as run.json has them, or {}. They may hold a key, so never show them."""
    try:
        return dict(json.loads((folder / IDENTITY_FILE).read_bytes())["identity"]["parameters"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def read_load_arguments(folder: Path) -> dict[str, tuple[str, str]]:
    """Return the SCENARIO and --data arguments that loaded each benchmark, by its name, as far as run.json has them."""
    try:
        stored = json.loads((folder / IDENTITY_FILE).read_bytes())["recipes"]  # the stored name of these arguments
        return {name: (str(scenario), str(data)) for name, (scenario, data) in stored.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def has_other_instances(folder: Path, benchmarks: Sequence[Benchmark]) -> bool:
    """Return whether the folder holds complete results on instances that these benchmarks leave out."""
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        stored = {result["scenario"]: result for result in summary["results"] if summary["complete"]}
        return any(_is_narrower(b, stored[b.name]) for b in benchmarks if b.name in stored)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _is_narrower(benchmark: Benchmark, stored: Mapping[str, Any]) -> bool:
    """Return whether a benchmark has fewer instances or trials than a stored result, or has another subset."""
    about = benchmark.about
    is_another_subset = bool(about.subset or about.limit) and about.subset != stored["about"]["subset"]
    has_fewer_trials = about.trials < int(stored["about"].get("trials", 1))
    return is_another_subset or has_fewer_trials or len(benchmark.instances) // about.trials < int(stored["n"])


def _describe_differences(stored: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each entry in which two identities differ."""
    keys = list({**current, **stored})
    # If the scenarios differ, so do all the entries that name a scenario. Listing those would only repeat it.
    if stored.get("scenarios") != current["scenarios"]:
        keys = [key for key in current if key in stored or key == "scenarios"]
    return [
        f"{key} ({stored.get(key)} there, {current.get(key)} here)"
        for key in keys
        if stored.get(key) != current.get(key)
    ]


def _has_responses_or_results(folder: Path) -> bool:
    """Return whether the folder holds a model's usable response, or the summary of a complete run.

    If not, another run may take it over. This happens after a mistyped model name, or a missing --reasoning.
    """
    stored = read_journal(folder)
    paid = (completion for key, completion in stored.completions.items() if key.name != IMPORTED_MODEL_NAME)
    if stored.being_refreshed or any(completion.status == "ok" for completion in paid):
        return True
    return (folder / SUMMARY_FILE).exists() and _read_json(folder / SUMMARY_FILE).get("complete") is not False


@contextmanager
def lock_folder(
    folder: Path,
    identity: Mapping[str, Any],
    scoring_hash: str,
    requests: Collection[JournalKey],
    benchmarks: Iterable[Benchmark],
) -> Iterator[None]:
    """Create and lock a run's folder for the length of the block, and write its run.json.

    Raise InputError if the folder holds another run, or if another process has locked it.
    """
    check_folder(folder, identity, requests)
    lock = FileLock(make_private_folder(folder) / ".lock", timeout=0, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another process is writing to it. Wait for it, or use another --out.") from None
    try:
        check_folder(folder, identity, requests)  # another process may have written to it before the lock was taken
        remove_temporary_files(folder)
        load_arguments = {benchmark.name: benchmark.recipe for benchmark in benchmarks if benchmark.recipe}
        scoring = {"scoring": scoring_hash} if scoring_hash else {}
        content = to_json({"format": FORMAT, "identity": identity, "recipes": load_arguments, **scoring}, 2) + "\n"
        if not (folder / IDENTITY_FILE).exists() or (folder / IDENTITY_FILE).read_bytes() != content.encode():
            write_atomically(folder / IDENTITY_FILE, [content])
        yield
    finally:
        lock.release()


def write_results(folder: Path, summary: Summary, records: Sequence[Record]) -> None:
    """Write instances.jsonl and summary.json. A complete result stays until another is complete and on the disk."""
    if not summary.complete and has_complete_result(folder):
        return
    instances_draft, summary_draft = (folder / f".{name}.0.part" for name in (INSTANCES_FILE, SUMMARY_FILE))
    try:
        write_atomically(instances_draft, (to_json(record) + "\n" for record in records))
        write_atomically(summary_draft, [to_json(summary, indent=2), "\n"])
        # The summary goes first and comes last, so that a crash never pairs it with the wrong instances.jsonl.
        (folder / SUMMARY_FILE).unlink(missing_ok=True)
        instances_draft.replace(folder / INSTANCES_FILE)
        summary_draft.replace(folder / SUMMARY_FILE)
    finally:
        remove_temporary_files(folder)


def write_api_errors(folder: Path, errors: Sequence[Mapping[str, str]]) -> Path:
    """Write the servers' error messages for a person to read, and return the file's path.

    They may quote notes. minimed never reads this file, so they reach no report or export.
    """
    write_atomically(folder / API_ERRORS_FILE, (to_json(error) + "\n" for error in errors))
    return folder / API_ERRORS_FILE


def to_json(value: object, indent: int | None = None) -> str:
    """Serialise a value that may contain dataclasses. NaN and infinity raise ValueError."""
    return json.dumps(value, default=to_dict, allow_nan=False, indent=indent)
