"""Parse and classify hosts, choose the proxy and trusted certificates for a connection, and explain its errors."""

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
    """Return the host of a URL or of a bare `host[:port]`, or "" if it has no valid one."""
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
    """Return whether the host is "localhost" or a loopback address."""
    # Only the text is examined, because a DNS lookup would itself use the network.
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_host_allowed(host: str, allowed: Iterable[str]) -> bool:
    """Return whether the host is among `allowed`, whose entries may be hosts or URLs."""
    return bool(host) and host in map(parse_host, allowed)


def find_proxy(url: str) -> str | None:
    """Return the proxy that the environment sets for this URL, or None.

    A loopback URL never gets a proxy, although httpx would use one for it by default.
    """
    if is_loopback(parse_host(url)):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parse_host(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def make_tls_context() -> "ssl.SSLContext":
    """Return a TLS context that trusts the system's certificate store and the file that SSL_CERT_FILE names.

    The system's store is where a hospital installs the certificate authority of its proxy.
    """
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
    """Return whether a connection failed because the server's certificate is not trusted."""
    # Match the message, since each library has its own exception type. These are OpenSSL's, macOS's and Windows's.
    return bool(re.search("CERTIFICATE_VERIFY_FAILED|certificate is not trusted|root certificate", str(error)))


def explain_connection_error(error: BaseException, url: str) -> str:
    """Return a short cause for a failed connection: an untrusted certificate, or the error's type and any proxy."""
    if is_certificate_error(error):
        return UNTRUSTED_CERTIFICATE
    proxy = find_proxy(url)
    return f"{type(error).__name__}, through the proxy {parse_host(proxy)}" if proxy else type(error).__name__
