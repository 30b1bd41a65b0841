"""From `provider/name` to a client. Nothing here connects."""

import os
from dataclasses import dataclass
from importlib import import_module

from minimed.clients.function import FunctionClient
from minimed.clients.hf import HFClient
from minimed.errors import InputError, unknown
from minimed.files.plugins import is_plugin, load_plugin, versioned_name
from minimed.settings import Model, Settings
from minimed.sources.network import host_of, is_allowed, proxy_for
from minimed.types import Client


@dataclass(frozen=True)
class Provider:
    client: str  # imported on use, since an SDK takes most of a second
    url: str
    url_variable: str
    key_variable: str


REMOTE = {
    "openai": Provider("OpenAIClient", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "azure": Provider("AzureClient", "", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    "anthropic": Provider("AnthropicClient", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
}


def provider_of(model: object) -> str:
    return model.partition("/")[0] if isinstance(model, str) and not is_plugin(model) else ""


def make_client(model: Model, url: str | None, key_variable: str | None, settings: Settings, private: bool) -> Client:
    if not isinstance(model, str):
        return _own(model, versioned_name(model))
    if is_plugin(model):
        return _own(*load_plugin(model, "model"))
    prefix, _, name = model.partition("/")
    if not name:
        raise InputError(f'"{model}" is not a model. Write provider/name, such as openai/{model} or hf/{model}.')
    if prefix == "hf":
        return HFClient(model, settings.offline)
    if prefix == "baseline":
        raise InputError(f"{model} cannot judge. Choose another judge.")
    if prefix not in REMOTE:
        advice = f"For an OpenAI-compatible server, write openai/{name} and give --base-url."
        raise InputError(f"{unknown('provider', prefix, [*REMOTE, 'hf', 'baseline'])} {advice}")
    return _remote(model, REMOTE[prefix], url, key_variable, settings, private)


def _own(thing: object, name: str) -> Client:
    if isinstance(thing, Client):
        return thing
    if not callable(thing):
        raise InputError(f"{name}: a model is a name, a function from prompt to text, or a minimed.Client.")
    return FunctionClient(f"python/{name}", thing)


def _remote(
    model: str, provider: Provider, url: str | None, key_variable: str | None, settings: Settings, private: bool
) -> Client:
    from minimed.clients.endpoints import parse_address
    from minimed.clients.remote import Connection

    if not (url := url or os.environ.get(provider.url_variable) or provider.url):
        raise InputError(f"{model} needs a URL. Pass --base-url or set {provider.url_variable}.")
    address, variable = parse_address(url), key_variable or provider.key_variable
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that a key cannot have. Set it again.")
    proxy = proxy_for(address.url)
    # A proxy is one more host that gets the notes.
    if proxy and private and not is_allowed(host_of(proxy), settings.allow_hosts):
        proxy = None
    module = import_module("minimed.clients.anthropic" if provider is REMOTE["anthropic"] else "minimed.clients.openai")
    client: Client = getattr(module, provider.client)(
        model, Connection(address, key, variable, proxy, settings.timeout, private)
    )
    return client


def missing_key(client: Client) -> str:
    """The variable to set, when the provider's own service would be asked without a key."""
    connection, host = getattr(client, "connection", None), host_of(client.endpoint)
    hosted = host.endswith(".azure.com") or host in (host_of(provider.url) for provider in REMOTE.values())
    return (
        str(getattr(connection, "key_variable", "")) if host and hosted and not getattr(connection, "key", "") else ""
    )
