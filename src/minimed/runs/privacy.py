"""Where text may go."""

import re

from minimed.settings import Settings
from minimed.sources.network import host_of, is_allowed, is_loopback
from minimed.types import Client

OLLAMA_CLOUD = re.compile(r":(.*-)?cloud$", re.IGNORECASE)


def destinations(client: Client) -> list[str]:
    """Every host that gets this client's prompts."""
    if not client.endpoint:
        return []
    # An Ollama cloud model has a local URL, and runs on Ollama's servers.
    return [
        host_of(client.endpoint) or "an unknown host",
        *["ollama.com"] * bool(OLLAMA_CLOUD.search(client.name.strip())),
    ]


def objection(client: Client, private: list[str], settings: Settings) -> str:
    """Why this client may not be asked, given the private scenarios that it would see."""
    for host in destinations(client):
        if is_loopback(host):
            continue
        if settings.offline:
            return f"{client.name} runs on {host}, and --offline allows only this machine."
        if private and not is_allowed(host, settings.allow_hosts):
            return (
                f"{client.name} would send the private notes of {', '.join(private)} to {host}. Nothing was sent. "
                f"If that host may have them, pass --allow-host {host} or set MINIMED_ALLOW_HOSTS."
            )
    return ""
