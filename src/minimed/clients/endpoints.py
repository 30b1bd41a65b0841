"""Where a request goes, and the connection that takes it there and nowhere else."""

import base64
import ssl
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from minimed.errors import InputError
from minimed.files.text import MB
from minimed.sources.network import host_of

MAX_REPLY = 4 * MB


@dataclass(frozen=True)
class Address:
    url: str  # no password and no query: safe to store and print
    query: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


def parse_address(url: str) -> Address:
    """Rebuilt from its parts, so the privacy check and the connection cannot read two different hosts."""
    try:
        parts, host = urlsplit(url.strip()), host_of(url.strip())
        if parts.scheme not in ("http", "https") or not host or "\\" in url or "@" in parts.path + parts.fragment:
            raise ValueError
        place = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
        clean = str(httpx.URL(f"{parts.scheme}://{place}{parts.path}")).rstrip("/")
    except (ValueError, httpx.InvalidURL):
        # The URL is not shown: it may hold a password.
        raise InputError("A base URL is not valid. Write it like http://localhost:8000/v1.") from None
    query, headers, secrets = dict(parse_qsl(parts.query)), {}, []
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        headers["Authorization"], secrets = f"Basic {token}", [token, password or user]
    return Address(clean, query, headers, (*secrets, *(v for k, v in query.items() if k != "api-version")))


class ReplyTooLarge(httpx.TransportError):
    pass


class Transport(httpx.BaseTransport):
    """Bounds each reply's size and time. One connection for each thread, since httpx's shared pool is slower."""

    def __init__(self, url: str, proxy: str | None, timeout: float) -> None:
        # Reading the certificate store takes time, and plain HTTP has no use for it.
        secure = url.startswith("https")
        self.tls = httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.proxy, self.timeout = proxy, timeout
        self.local = threading.local()
        self.opened: list[httpx.HTTPTransport] = []
        try:
            httpx.HTTPTransport(verify=self.tls, proxy=proxy)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError("The proxy in the environment cannot be used. Give an http:// proxy, or none.") from None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not hasattr(self.local, "transport"):
            self.local.transport = httpx.HTTPTransport(verify=self.tls, proxy=self.proxy)
            self.opened.append(self.local.transport)
        deadline = time.monotonic() + self.timeout
        request.extensions["timeout"] = httpx.Timeout(self.timeout, connect=min(10, self.timeout)).as_dict()
        response = self.local.transport.handle_request(request)
        try:
            body = b"".join(_bounded(response, deadline))
        finally:
            response.close()
        headers = {name: value for name, value in response.headers.raw if name.lower().startswith(b"retry-after")}
        return httpx.Response(response.status_code, headers=headers, content=body)

    def close(self) -> None:
        for transport in self.opened:
            transport.close()


def _bounded(response: httpx.Response, deadline: float) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_bytes():
        size += len(chunk)
        if size > MAX_REPLY:
            raise ReplyTooLarge(f"the reply is larger than the limit of {MAX_REPLY // MB} MB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("timed out")
        yield chunk
