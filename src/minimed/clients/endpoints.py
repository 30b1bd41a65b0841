"""Where a request goes."""

import base64
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from minimed.errors import InputError
from minimed.sources.network import parse_host


@dataclass(frozen=True)
class Address:
    url: str  # no password and no query: safe to store and print
    query: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


def parse_address(url: str) -> Address:
    """Rebuilt from its parts, so the privacy check and the connection cannot read two different hosts."""
    try:
        parts, host = urlsplit(url.strip()), parse_host(url.strip())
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
