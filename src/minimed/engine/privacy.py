"""Check that a model's host may receive a run's prompts.

This machine always may. Another host may not under `--offline`, and gets private notes only if the user allows that
host. The check runs on the thread that starts the runs, before any request is sent.
"""

from minimed.data.sources.network import is_host_allowed, is_loopback
from minimed.models.client import ModelClient
from minimed.options import Options


def find_privacy_violation(client: ModelClient, private_scenarios: list[str], options: Options) -> str:
    """Return a message that says why this client may not be sent prompts, or "" if it may.

    `private_scenarios` names the private benchmarks whose notes it would see.
    """
    for host in client.hosts:
        if is_loopback(host):
            continue
        if options.offline:
            return f"{client.name} runs on {host}, and --offline allows only this machine."
        if private_scenarios and not is_host_allowed(host, options.allow_hosts):
            return (
                f"{client.name} would send the private notes of {', '.join(private_scenarios)} to {host}. "
                f"Nothing was sent. If that host may have them, pass --allow-host {host} or set MINIMED_ALLOW_HOSTS."
            )
    return ""
