"""Which host a URL really means, and which proxy stands before it."""

import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import urlsplit


def host_of(url: str) -> str:
    """The host of a URL or of a bare `host[:port]`; "" when there is none."""
    try:
        return str(ipaddress.ip_address(url))
    except ValueError:
        pass
    try:
        host = urlsplit(url if "//" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""
    return host.rstrip(".") if re.fullmatch(r"[a-z0-9._:-]+", host) else ""


def is_loopback(host: str) -> bool:
    # Decided from the text alone: looking a name up would already be a connection.
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_allowed(host: str, allowed: Iterable[str]) -> bool:
    return bool(host) and host in map(host_of, allowed)


def proxy_for(url: str) -> str | None:
    """The environment's proxy, but never for loopback, where httpx alone would use it."""
    if is_loopback(host_of(url)):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host_of(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
