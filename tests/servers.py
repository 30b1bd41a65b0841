"""Servers on loopback: the stand-in in its own process, and one that a test scripts."""

import json
import math
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

VERDICT = json.dumps({axis: {"score": 4, "explanation": "Sound."} for axis in ("accuracy", "completeness", "clarity")})


class StandIn:
    def __init__(self, script, *flags):
        command = [sys.executable, script, "--lifetime", "900", *map(str, flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.port = httpx.URL(self.url).port

    @property
    def stats(self):
        return httpx.get(self.url.replace("/v1", "/stats"), trust_env=False).json()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]

    @property
    def model(self):
        return self.body["model"]


@dataclass
class Raw:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)
    send_only: int | None = None  # cut the connection after this many bytes of the body


def chat(content, finish="stop", model=None, usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "model": model, "usage": usage})


def weighed(shares):
    """A reply whose first token had these rivals."""
    reply = chat(max(shares, key=shares.get))
    rivals = [{"token": token, "logprob": math.log(share)} for token, share in shares.items()]
    reply.body["choices"][0]["logprobs"] = {"content": [{"top_logprobs": rivals}]}
    return reply


def with_logprobs(logprobs, content="A"):
    reply = chat(content)
    reply.body["choices"][0]["logprobs"] = logprobs
    return reply


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def agreeable(seen):
    return VERDICT if "<reply>" in seen.prompt else "A"


class Scripted(ThreadingHTTPServer):
    """`script` takes a Seen, and gives the text of a chat reply or a Raw."""

    request_queue_size = 128

    def __init__(self, script, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script, self.seen, self.port = script, [], self.server_address[1]
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.url = f"{self.root}/v1"
        # The tests' own name lookup sends *.test here, so to minimed this is another host.
        self.remote_url = f"http://hospital.test:{self.port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(body or "{}"))
        self.server.seen.append(seen)
        reply = self.server.script(seen)
        reply = chat(reply, model=seen.model) if isinstance(reply, str) else reply
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"content-length": len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: reply.send_only])

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass
