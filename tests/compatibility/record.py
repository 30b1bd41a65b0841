"""Stores, with a released minimed, what every later one must open. Never run it again on a folder that exists.

git archive COMMIT | tar -x -C RELEASE
PYTHONPATH=RELEASE/src:tests python tests/compatibility/record.py COMMIT

release_COMMIT.py says what to store, and the folder COMMIT gets it.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from kit import COMMAND, FIXTURES, interruptible

# The cache is keyed by endpoint. Reached through a proxy on loopback, this one stays the same on any port.
URL = "http://models.test/v1"


def write_files(files):
    for name, text in files.items():
        Path(name).write_text(text)


def run(*words):
    return subprocess.run([*COMMAND, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def stored_as(name):
    """Renames the folder that a command makes. A test puts it back, and the same command must find it again."""
    before = set(Path("runs").iterdir())
    yield lambda: set(Path("runs").iterdir()) - before
    (folder,) = set(Path("runs").iterdir()) - before
    Path("runs", f"{name}.name").write_text(folder.name)
    folder.rename(Path("runs", name))


def store_run(name, words):
    with stored_as(name):
        run(*words)


def store_interrupted_run(name, words):
    with stored_as(name) as new_folders, interruptible([*words, "--concurrency", "1"]) as process:
        while sum(len(p.read_bytes().splitlines()) for f in new_folders() for p in f.glob("journal.jsonl")) < 6:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def main(commit):
    release = import_module(f"compatibility.release_{commit}")
    target = Path(__file__).resolve().with_name(commit)
    (target / "runs").mkdir(parents=True)
    os.chdir(target)
    Path("fixtures").symlink_to(FIXTURES)
    server = release.start_server()
    os.environ |= {"MINIMED_CACHE": "cache", "http_proxy": server.url.removesuffix("/v1")}
    try:
        release.record()
    finally:
        server.stop()
    for leftover in [Path("fixtures"), *Path().rglob(".*")]:
        leftover.unlink()
    # run.json says where the data were, and that is a path of the recording machine.
    for path in Path("runs").rglob("run.json"):
        path.write_text(path.read_text().replace(f"{target}/", "").replace(str(FIXTURES), "fixtures"))


if __name__ == "__main__":
    main(sys.argv[1])
