import logging
import socket
import ssl
import threading
import time
from contextlib import suppress

import pytest
import trustme
from kit import bmt_table, lettered
from servers import Raw, Scripted, agreeable

import minimed


@pytest.mark.parametrize(
    ("opening", "drip"),
    [(b"", b"HTTP/1.1 102 Processing\r\n\r\n"), (b"HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n", b" ")],
)
def test_the_timeout_ends_a_request_that_the_server_keeps_alive(cli, opening, drip):
    def stall(listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(OSError):
                    connection.sendall(opening)
                    for _ in range(600):
                        connection.sendall(drip)
                        time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=stall, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        words = ["run", "shc_bmt", "--data", bmt_table(1), "--model", "openai/m", "--base-url", url]
        assert "timeout of 0.5 s" in cli(*words, "--timeout", 0.5, "--patience", 0.1, code=3).err


@pytest.fixture
def behind_own_authority(started):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("authority.pem")
    return lambda script: started(Scripted(script, context))


def test_a_hospitals_own_authority_is_named_as_the_cause_and_can_be_trusted(cli, behind_own_authority, monkeypatch):
    server, github = behind_own_authority(agreeable), behind_own_authority(lambda seen: Raw(404))
    monkeypatch.setenv("MINIMED_GITHUB", github.root)
    bmt_table(1)
    for words in (lettered(server), ["fetch"]):
        assert "certificate is not trusted" in cli(*words, code=2).err
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    cli(*lettered(server))
    assert "HTTP 404" in cli("fetch", code=2).err
    monkeypatch.setenv("SSL_CERT_FILE", "mistyped.pem")
    assert "mistyped.pem" in cli(*lettered(server), code=2).err


def test_a_proxy_is_named_when_it_is_down_and_when_it_was_left_out(cli, serve, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        monkeypatch.setenv("http_proxy", f"http://user:hunter2@proxy.test:{port}")
        words = ["run", "shc_bmt", "--data", bmt_table(1), "--model", "openai/m", "--patience", 0.1]
        words += ["--base-url", f"http://hospital.test:{port}/v1", "--allow-host", "hospital.test"]
        assert "only with --allow-host proxy.test" in cli(*words, code=3).err
        message = cli(*words, "--allow-host", "proxy.test", code=3).err
    assert "through the proxy proxy.test" in message and "hunter2" not in message


@pytest.mark.parametrize("model", ["openai/m", "anthropic/m"])
def test_a_key_in_the_url_reaches_the_server_and_no_log(serve, caplog, monkeypatch, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    server = serve(lambda seen: Raw(400))
    with caplog.at_level(logging.DEBUG), pytest.raises(minimed.MinimedError):
        minimed.evaluate("shc_bmt", model, data=bmt_table(1), base_url=f"{server.url}?key=hunter2")
    assert server.seen[0].path.endswith("?key=hunter2")
    assert "send_request_body" in caplog.text and "hunter2" not in caplog.text and "sk-secret" not in caplog.text
