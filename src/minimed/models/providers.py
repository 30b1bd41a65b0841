"""Create the client for a model that the user named, such as `provider/name`. Nothing here uses the network."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

from minimed.data.plugins import is_plugin, load_plugin, name_model
from minimed.data.sources.network import find_proxy, is_host_allowed, parse_host
from minimed.errors import InputError, describe_unknown_name
from minimed.models.client import ModelClient
from minimed.models.custom import CustomClient
from minimed.models.hf import HFClient
from minimed.options import Options
from minimed.settings import Model

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class Provider:
    """A remote provider's client class, its default URL and the environment variables that configure it."""

    client: str  # "module:Class" in this package; imported on use, since an SDK takes most of a second to import
    url: str
    url_variable: str
    key_variable: str
    token_variable: str = ""  # holds a bearer token, which is used instead of the key when it is set

    def choose_url(self, given: str | None) -> str:
        return given or os.environ.get(self.url_variable) or self.url


REMOTE_PROVIDERS = {
    "openai": Provider("openai:OpenAIClient", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "azure": Provider(
        "openai:AzureClient", "", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"
    ),
    "anthropic": Provider(
        "anthropic:AnthropicClient", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    ),
}


def split_url(model: Model) -> tuple[Model, str]:
    """Split MODEL@URL into the model and its server's URL. The URL is "" if none is given."""
    match = re.fullmatch(r"(.*?)@(https?://.*)", model, re.IGNORECASE | re.DOTALL) if isinstance(model, str) else None
    if not match:
        if get_remote_provider(model) and re.search(r"@(localhost|[\d.]{7,}|[\w.-]+:\d+)(/|$)", str(model)):
            raise InputError("In MODEL@URL, the URL starts with http:// or https://.")
        return model, ""
    if "/" in match[1] and not get_remote_provider(match[1]):
        raise InputError(f"{match[1]} is on no server, so it takes no @URL. For a server, write openai/NAME@URL.")
    return match[1], match[2]


def get_remote_provider(model: object) -> str:
    """Return a remote model's provider, such as "openai", or "" for any other model."""
    if not isinstance(model, str) or is_plugin(model):
        return ""
    prefix = model.partition("/")[0]
    return prefix if prefix in REMOTE_PROVIDERS else ""


def find_server(model: Model, url: str | None) -> str:
    """Return the base URL that a model would be called at, without any secret in it, or "" if it has none."""
    provider = REMOTE_PROVIDERS.get(get_remote_provider(model))
    if not provider or not (url := provider.choose_url(url)):
        return ""
    from minimed.models.http import parse_address

    return parse_address(url).url


def make_client(
    model: Model,
    url: str | None,
    key_variable: str | None,
    options: Options,
    private: bool,
    headers: Mapping[str, str] | None = None,
) -> ModelClient:
    """Return the client for a model, which may be a name, a plugin, a function or a client.

    The other arguments apply only to a remote model. `key_variable` names the environment variable that holds its API
    key, and `headers` that of each header. `private` says that the prompts hold private data.
    """
    if isinstance(model, ModelClient):
        return model
    if not isinstance(model, str):
        return CustomClient(model, name_model(model))
    if is_plugin(model):
        return CustomClient(*load_plugin(model, "model"), is_from_file=True)
    prefix, _, name = model.partition("/")
    if not name:
        raise InputError(f'"{model}" is not a model. Write provider/name, such as openai/{model} or hf/{model}.')
    if prefix == "hf":
        return HFClient(model, options.offline)
    if prefix == "baseline":  # only a judge gets here, since `plan_run` makes a candidate baseline's client itself
        raise InputError(f"{model} cannot judge. Choose another judge.")
    if prefix not in REMOTE_PROVIDERS:
        hint = "For an OpenAI-compatible server, write openai/NAME and give --base-url."
        raise InputError(f"{describe_unknown_name('provider', prefix, [*REMOTE_PROVIDERS, 'hf', 'baseline'])} {hint}")
    values = _read_headers(headers or {}, options.dry_run)
    return _make_remote_client(model, REMOTE_PROVIDERS[prefix], url, key_variable, options, private, values)


def _read_headers(variables: Mapping[str, str], is_dry_run: bool) -> dict[str, str]:
    """Return each header's value from the environment. No message names a variable, which may be a pasted value."""
    headers = {}
    for name, variable in variables.items():
        value = os.environ.get(variable, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise InputError(
                f"The variable of the header {name} holds characters that a header cannot have. Set it again."
            )
        message = f"The variable of the header {name} is not set. Export it, and give its name and not its value."
        if value:
            headers[name] = value
        elif is_dry_run:
            log.warning(message)
        else:
            raise InputError(message)
    return headers


def _make_remote_client(
    model: str,
    provider: Provider,
    url: str | None,
    key_variable: str | None,
    options: Options,
    private: bool,
    headers: Mapping[str, str],
) -> ModelClient:
    """Return a remote provider's client, taking its URL, key and proxy from the arguments or the environment."""
    from minimed.models.http import parse_address
    from minimed.models.remote import Connection

    url = provider.choose_url(url)
    if not url:
        raise InputError(f"{model} needs a URL. Pass --base-url or set {provider.url_variable}.")
    is_token = not key_variable and bool(os.environ.get(provider.token_variable, "").strip())
    address = parse_address(url)
    variable = provider.token_variable if is_token else key_variable or provider.key_variable
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that a key cannot have. Set it again.")
    proxy, bypassed = find_proxy(address.url), ""
    # A proxy would receive the private notes too, and without TLS the headers. It is bypassed unless it is allowed.
    is_exposed = private or (headers and address.url.startswith("http:"))
    if proxy and is_exposed and not is_host_allowed(parse_host(proxy), options.allow_hosts):
        bypassed, proxy = parse_host(proxy), None
    connection = Connection(address, key, variable, proxy, options.timeout, private, bypassed, is_token, headers)
    client: ModelClient = resolve_name(f"minimed.models.{provider.client}")(model, connection)
    if not key and _is_hosted(parse_host(address.url)):
        client.missing_key = variable
    return client


def _is_hosted(host: str) -> bool:
    """Return whether the host is a provider's official service. That always needs a key; other servers may not."""
    return host.endswith(".azure.com") or host in (parse_host(provider.url) for provider in REMOTE_PROVIDERS.values())
