import os
import re
import socket

import pytest
from hypothesis import HealthCheck, settings
from kit import FIXTURES, REFERENCE, ROOT, Done
from servers import Scripted, StandIn, agreeable

from minimed.cli.main import invoke

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
LOOKUP = socket.getaddrinfo


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, request):
    """An empty folder and cache, no keys, and no host but this one. Only tests that load models may download."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINIMED_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    if request.node.get_closest_marker("models"):
        return
    for name in list(os.environ):
        if re.match(r"OPENAI_|AZURE_|ANTHROPIC_|MINIMED_(ALLOW|GITHUB)|\w+_proxy$", name, re.IGNORECASE):
            monkeypatch.delenv(name)

    def lookup(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost") or host.endswith(".test"), f"a test tried to reach {host}"
        return LOOKUP("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and checks its exit code."""

    def run(*words, code=0):
        capsys.readouterr()
        exited = invoke([str(word) for word in words])
        done = Done(exited, *capsys.readouterr())
        assert exited == code, done.err
        return done

    return run


@pytest.fixture
def started():
    servers = []
    yield lambda server: servers.append(server) or server
    for server in servers:
        server.stop()


@pytest.fixture
def standin(started):
    return lambda *flags: started(StandIn(ROOT / "tests/standin.py", *flags))


@pytest.fixture
def serve(started):
    return lambda script=agreeable: started(Scripted(script))


@pytest.fixture
def reference():
    """The real notes and HELM's outputs, which cannot be shipped."""
    if not REFERENCE and not os.environ.get("CI"):
        pytest.skip("set MINIMED_REFERENCE to compare with HELM on the real notes")
    assert REFERENCE.is_dir()
    return REFERENCE


@pytest.fixture
def graded(cli, standin):
    server = standin()

    def run(out, *flags, model="candidate", data=FIXTURES):
        words = ["--data", data, "--model", f"openai/{model}", "--base-url", server.url, "--metrics", "jury,rouge"]
        return cli("run", "mtsamples_procedures", *words, *flags, "--out", out, "--json").result

    return run
