import base64
import io
import logging
import subprocess
import tarfile
from pathlib import Path

import pytest
from kit import FIXTURES
from servers import Raw

from minimed import InputError
from minimed.data.notes import hash_tree, read_notes
from minimed.data.sources.downloads import Pin, fetch_pinned
from minimed.data.sources.fixtures import FIXTURE_HASHES, hash_file
from minimed.settings import DownloadSettings

NOTES = {"a #1.txt": "PLAN: Rest.\n", "B.txt": "PLAN: Fluids, 2 µL.\n"}
PIN = Pin("owner/notes", "0123456789abcdef", "wanted", hash_tree(NOTES))


def archive(notes):
    files = {f"repo/wanted/{name}": text for name, text in notes.items()}
    files |= {"repo/other/c.txt": "no", "repo/wanted/../../escape.txt": "no", "repo/wanted/deeper/d.txt": "no"}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.fixture
def github(serve, monkeypatch):
    def start(reply):
        codeload = serve(lambda seen: reply)
        front = serve(lambda seen: Raw(302, headers={"location": f"{codeload.root}/tar.gz"}))
        monkeypatch.setenv("MINIMED_GITHUB", front.root)
        return front

    return start


def test_one_request_brings_only_the_wanted_notes_and_a_damaged_copy_is_replaced(github):
    front, steps = github(Raw(200, archive(NOTES))), []
    folder = fetch_pinned(PIN, DownloadSettings(progress=lambda *step: steps.append(step)))
    assert {path.name: path.read_text() for path in Path("cache").rglob("*.txt")} == NOTES
    assert fetch_pinned(PIN, DownloadSettings()) == folder
    assert [seen.path for seen in front.seen] == ["/owner/notes/archive/0123456789abcdef.tar.gz"]
    assert steps
    for damage in (b"changed", b"\xff not UTF-8"):
        (folder / "B.txt").write_bytes(damage)
        assert read_notes(fetch_pinned(PIN, DownloadSettings()))[0] == NOTES


def test_a_cache_that_was_copied_through_macos_or_windows_needs_no_download(github):
    github(Raw(200, archive(NOTES)))
    folder = fetch_pinned(PIN, DownloadSettings())
    (folder / "._B.txt").write_bytes(b"\0\5\26\7")
    (folder / "B.txt").write_text(NOTES["B.txt"], "utf-8", newline="\r\n")
    (folder / "a #1.txt").write_text(NOTES["a #1.txt"], "utf-8-sig")
    assert read_notes(fetch_pinned(PIN, DownloadSettings(offline=True)))[0] == NOTES


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (Raw(200, archive(NOTES), send_only=100), "Could not download"),
        (Raw(200, archive(NOTES)[:100]), "cut short"),
        (Raw(200, archive(NOTES | {"B.txt": "PLAN: Changed.\n"})), "pinned hash"),
        (Raw(404), "HTTP 404"),
    ],
)
def test_a_bad_download_leaves_nothing_in_the_cache(github, reply, says):
    github(reply)
    with pytest.raises(InputError, match=says):
        fetch_pinned(PIN, DownloadSettings())
    assert not list(Path().rglob("*.txt"))


def test_a_mirrors_password_reaches_the_mirror_alone_and_no_log(serve, monkeypatch, caplog):
    storage = serve(lambda seen: Raw(200, archive(NOTES)))
    mirror = serve(lambda seen: Raw(302, headers={"location": f"{storage.root}/tar.gz"}))
    monkeypatch.setenv("MINIMED_GITHUB", mirror.root.replace("://", "://user:hunter%402@"))
    with caplog.at_level(logging.DEBUG):
        assert read_notes(fetch_pinned(PIN, DownloadSettings()))[0] == NOTES
    sent = [server.seen[0].headers.get("authorization") for server in (mirror, storage)]
    assert sent == [f"Basic {base64.b64encode(b'user:hunter@2').decode()}", None]
    assert mirror.root in caplog.text and "hunter" not in caplog.text


def test_with_no_network_the_error_names_data(github, cli):
    front = github(Raw(200))
    assert "--data" in cli("count", "mtsamples_procedures", "--offline", code=2).err
    assert "--data" in cli("run", "mtsamples_procedures", "--model", "baseline/copy", "--dry-run", code=2).err
    assert not front.seen
    front.stop()
    assert "--data" in cli("fetch", code=2).err


def test_the_pin_is_gits_own_tree_hash():
    for name, text in NOTES.items():
        Path(name).write_bytes(text.encode())
    git = subprocess.run("git init -q && git add . && git write-tree", shell=True, capture_output=True, text=True)
    assert git.stdout.strip() == PIN.tree_hash


def test_the_public_hashes_are_those_of_the_fixtures():
    files = (path for path in FIXTURES.rglob("*.*") if path.suffix not in (".md", ".txt"))
    tables = {path: hash_file(path) for path in (*files, FIXTURES / "../scenarios/scribes/visits.csv")}
    folders = {path: hash_tree(read_notes(path)[0]) for path in FIXTURES.glob("mtsample*")}
    assert {
        path.relative_to(FIXTURES).as_posix(): hashed[:32] for path, hashed in (tables | folders).items()
    } == FIXTURE_HASHES
