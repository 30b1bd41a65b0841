"""Which host a URL really means, which proxy stands before it, and whose certificates are trusted."""

import ipaddress
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from minimed.errors import InputError

if TYPE_CHECKING:
    import ssl

UNTRUSTED_CERTIFICATE = (
    "its certificate is not trusted. Add the authority to the system's store, or name it in SSL_CERT_FILE"
)


def parse_host(url: str) -> str:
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
    return bool(host) and host in map(parse_host, allowed)


def find_proxy(url: str) -> str | None:
    """The environment's proxy, but never for loopback, where httpx alone would use it."""
    if is_loopback(parse_host(url)):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parse_host(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def make_tls_context() -> "ssl.SSLContext":
    """Trusts the system's store, where a hospital puts its proxy's authority, and SSL_CERT_FILE."""
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(file)
        except OSError:
            raise InputError(f"SSL_CERT_FILE: {file} is not a readable PEM file. Correct or unset it.") from None
    return context


def is_certificate_error(error: BaseException) -> bool:
    # By its words, since each library wraps the error in its own. The rest are those of macOS and Windows.
    return bool(re.search("CERTIFICATE_VERIFY_FAILED|certificate is not trusted|root certificate", str(error)))


def explain_connection_error(error: BaseException, url: str) -> str:
    if is_certificate_error(error):
        return UNTRUSTED_CERTIFICATE
    proxy = find_proxy(url)
    return f"{type(error).__name__}, through the proxy {parse_host(proxy)}" if proxy else type(error).__name__
