"""Parse a server's URL, and send HTTP requests to that server alone, with limits on response size and total time."""

import base64
import math
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from minimed.data.sources.network import make_tls_context, parse_host
from minimed.data.text import MB
from minimed.errors import InputError


@dataclass(frozen=True)
class Address:
    """A base URL, split so that its credentials are kept apart from the part that may be shown."""

    url: str  # has no password and no query, so it is safe to store and print
    query: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)  # Basic authorization, if the URL had a user or password
    secrets: tuple[str, ...] = field(repr=False)  # values to remove from a server's error messages


def parse_address(url: str) -> Address:
    """Return a base URL as an Address. Raise InputError if it is not a valid HTTP or HTTPS URL.

    The URL is rebuilt from its parts, so the privacy check and the connection cannot read two different hosts in it.
    """
    try:
        parts, host = urlsplit(url.strip()), parse_host(url.strip())
        if parts.scheme not in ("http", "https") or not host or "\\" in url or "@" in parts.path + parts.fragment:
            raise ValueError
        host_and_port = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
        clean_url = str(httpx.URL(f"{parts.scheme}://{host_and_port}{parts.path}")).rstrip("/")
    except (ValueError, httpx.InvalidURL):
        # The URL is not shown: it may hold a password.
        raise InputError("A base URL is not valid. Write it like http://localhost:8000/v1.") from None
    query, headers, secrets = dict(parse_qsl(parts.query)), {}, []
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        headers["Authorization"], secrets = f"Basic {token}", [token, password or user]
    return Address(clean_url, query, headers, (*secrets, *(v for k, v in query.items() if k != "api-version")))


MAX_RESPONSE_BYTES = 4 * MB
DEADLINE_CHECK_SECONDS = 0.2


class ResponseTooLarge(httpx.TransportError):
    """Raised when a response's body exceeds MAX_RESPONSE_BYTES."""


@dataclass
class _ThreadConnection:
    """One thread's connection to the server, with the deadline of its current request."""

    transport: httpx.HTTPTransport
    sock: socket.socket | None = None
    deadline: float = math.inf  # by time.monotonic(); infinite between requests

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """Remember the socket when it connects. This is a callback for httpx's `trace` extension."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self.sock = details["return_value"].get_extra_info("socket")

    def shut_down_if_late(self) -> None:
        """Shut the socket down if the deadline has passed. That makes the blocked read or write fail."""
        if self.sock and time.monotonic() > self.deadline:
            with suppress(OSError):
                # SSLSocket.shutdown would discard the TLS state that the reading thread is still using.
                socket.socket.shutdown(self.sock, socket.SHUT_RDWR)


class Transport(httpx.BaseTransport):
    """An httpx transport that limits each request's total time and its response's size.

    It keeps one connection for each thread, since httpx's shared pool is slower. httpx's timeout applies to each read
    alone, so a server that sends `102 Processing` or a byte now and then could hold a request for ever. A watchdog
    thread therefore shuts down any connection that is past its deadline.

    The address's query and the user's headers are added here, because they may hold a key, and httpx and the SDK log
    what they are given.
    """

    def __init__(self, address: Address, proxy: str | None, timeout: float, headers: Mapping[str, str]) -> None:
        # Reading certificates takes time, and plain HTTP has no use for them.
        self.tls = make_tls_context() if address.url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.query, self.proxy, self.timeout, self.headers = address.query, proxy, timeout, headers
        self.local = threading.local()
        self.connections: list[_ThreadConnection] = []
        self.closed = threading.Event()
        try:
            httpx.HTTPTransport(verify=self.tls, proxy=proxy)  # only to find an unusable proxy early
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError("The proxy in the environment cannot be used. Give an http:// proxy, or none.") from None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Send a request and read its whole response. Of the response's headers, only Retry-After ones are kept."""
        if self.query or self.headers:
            url = request.url.copy_merge_params(self.query) if self.query else request.url
            request = httpx.Request(request.method, url, headers=request.headers, stream=request.stream)
            request.headers.update(self.headers)
        connection = self._get_connection()
        connection.deadline = time.monotonic() + self.timeout
        request.extensions["timeout"] = httpx.Timeout(self.timeout, connect=min(10, self.timeout)).as_dict()
        request.extensions["trace"] = connection.trace
        try:
            with closing(connection.transport.handle_request(request)) as response:
                body = b"".join(_read_within_limit(response))
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
            if time.monotonic() > connection.deadline:
                raise httpx.ReadTimeout("timed out") from None
            raise
        finally:
            connection.deadline = math.inf
        headers = {name: value for name, value in response.headers.raw if name.lower().startswith(b"retry-after")}
        return httpx.Response(response.status_code, headers=headers, content=body)

    def close(self) -> None:
        self.closed.set()
        for connection in self.connections:
            connection.transport.close()

    def _get_connection(self) -> _ThreadConnection:
        """Return this thread's connection, creating it if need be. The first one also starts the watchdog thread."""
        if not hasattr(self.local, "connection"):
            self.local.connection = _ThreadConnection(httpx.HTTPTransport(verify=self.tls, proxy=self.proxy))
            self.connections.append(self.local.connection)
            if self.connections[0] is self.local.connection:
                threading.Thread(target=self._enforce_deadlines, daemon=True).start()
        connection: _ThreadConnection = self.local.connection
        return connection

    def _enforce_deadlines(self) -> None:
        """Shut down late connections until the transport is closed. This runs on the watchdog thread."""
        while not self.closed.wait(DEADLINE_CHECK_SECONDS):
            for connection in self.connections:
                connection.shut_down_if_late()


def _read_within_limit(response: httpx.Response) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_bytes():
        size += len(chunk)
        if size > MAX_RESPONSE_BYTES:
            raise ResponseTooLarge(f"the response is larger than the limit of {MAX_RESPONSE_BYTES // MB} MB")
        yield chunk
