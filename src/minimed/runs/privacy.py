"""Where text may go."""

from minimed.clients.client import ModelClient
from minimed.settings import NetworkSettings
from minimed.sources.network import is_allowed, is_loopback


def find_privacy_violation(client: ModelClient, private_scenarios: list[str], network: NetworkSettings) -> str:
    """Why this client may not be asked, given the private scenarios that it would see."""
    for host in client.hosts:
        if is_loopback(host):
            continue
        if network.offline:
            return f"{client.name} runs on {host}, and --offline allows only this machine."
        if private_scenarios and not is_allowed(host, network.allow_hosts):
            return (
                f"{client.name} would send the private notes of {', '.join(private_scenarios)} to {host}. "
                f"Nothing was sent. If that host may have them, pass --allow-host {host} or set MINIMED_ALLOW_HOSTS."
            )
    return ""
