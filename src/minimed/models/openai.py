"""Call OpenAI, Azure OpenAI and any server with OpenAI's chat completions API."""

import json
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import httpx
import openai

from minimed.data.sources.network import parse_host
from minimed.errors import InputError
from minimed.models.http import Address
from minimed.models.logprobs import read_first_token, sum_by_option
from minimed.models.remote import (
    Connection,
    RemoteClient,
    join_text_parts,
    keep_token_counts,
    parse_token_count,
    read_stop_reason,
)
from minimed.types import Completion, Request

# How many of the likeliest tokens to ask for: OpenAI's limit, and the lower limit of some other servers.
TOP_LOGPROBS, FEWER_TOP_LOGPROBS = 20, 5
# The SDK's headers about itself and this machine, which no server needs.
TELEMETRY_HEADERS = "Lang Package-Version OS Arch Runtime Runtime-Version Async Retry-Count Read-Timeout".split()


class OpenAIClient(RemoteClient):
    """Sends requests to an OpenAI-compatible /chat/completions endpoint, through the `openai` SDK."""

    gives_probabilities = True
    takes_json_schema = True

    def __init__(self, name: str, connection: Connection) -> None:
        address = connection.address
        # A long value of a custom header may be a credential, such as "Bearer TOKEN".
        secrets = *address.secrets, *(value.split()[-1] for value in _read_custom_headers().values() if len(value) >= 8)
        address = replace(address, url=address.url.removesuffix("/chat/completions"), secrets=secrets)
        super().__init__(name, replace(connection, address=address))
        self.sdk = openai.OpenAI(
            api_key=connection.key or "none", base_url=self.endpoint, max_retries=0, http_client=cast(Any, self.http)
        )
        # An absolute URL saves the SDK from joining it to the base URL for each request.
        self.url = f"{self.sdk.base_url}chat/completions"
        omitted = {f"X-Stainless-{name}": openai.omit for name in TELEMETRY_HEADERS}
        self.headers = {"Content-Type": "application/json", **omitted, **self.make_auth_headers(), **address.headers}

    def check(self, request: Request) -> None:
        if request.json_schema and "response_format" in request.parameters:
            raise InputError("--json-schema sets the parameter response_format. Give only one of them.")

    def make_auth_headers(self) -> dict[str, Any]:
        """Return changes to the SDK's authentication headers. With no key, no Authorization header is sent."""
        return {} if self.connection.key else {"Authorization": openai.omit}

    def messages(self, request: Request) -> dict[str, Any]:
        return {"messages": request.messages}

    def body(self, request: Request, refused: Container[str]) -> dict[str, Any]:
        """Also ask for any logprobs and JSON schema, and tell OpenAI not to store private prompts."""
        body = super().body(request, refused)
        if request.continuations:
            top_logprobs = FEWER_TOP_LOGPROBS if "many_logprobs" in refused else TOP_LOGPROBS
            body = {"logprobs": True, "top_logprobs": top_logprobs} | body
        if request.json_schema:
            schema = {"name": "fields", "strict": True, "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        host = f".{parse_host(self.endpoint)}"
        if host.endswith(".openrouter.ai"):  # it may otherwise drop the middle of a prompt that is too long
            return {"plugins": [{"id": "context-compression", "enabled": False}]} | body
        # An OpenAI project can be set to store requests by default. Other servers may refuse the field.
        if self.connection.private and host.endswith(".openai.com"):
            return {"store": False} | body
        return body

    def post(self, body: dict[str, Any]) -> httpx.Response:
        # The SDK's typed layer breaks on the odd responses of other servers.
        try:
            options: Any = {"headers": self.headers}
            return self.sdk.post(self.url, cast_to=httpx.Response, content=json.dumps(body).encode(), options=options)
        except openai.APIStatusError as error:
            return cast(httpx.Response, error.response)
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx.HTTPError):
                raise error.__cause__ from None
            raise httpx.NetworkError("broken") from None

    def read(self, reply: Any) -> Completion:
        choice = reply["choices"][0]
        message = choice.get("message") or {}
        content = "" if message.get("content") is None else message["content"]
        text = content if isinstance(content, str) else join_text_parts(content)
        thinking = str(message.get("reasoning") or message.get("reasoning_content") or "")
        refusal = message.get("refusal")
        ending = read_stop_reason(choice.get("finish_reason"), has_output=bool(text or thinking or refusal))
        if choice.get("error") or (choice.get("message") is None and ending != "blocked"):
            raise LookupError  # `complete` turns this into a transient failure
        usage = reply.get("usage") or {}
        return Completion(
            text=text,
            status="blocked" if ending == "blocked" or (refusal and not text.strip()) else "ok",
            thinking=thinking,
            cut=ending == "cut",
            model=str(reply.get("model") or "")[:200],
            prompt_tokens=parse_token_count(usage.get("prompt_tokens")),
            output_tokens=_count_output_tokens(usage),
            usage=keep_token_counts(usage),
            service_tier=str(reply.get("service_tier") or "")[:40],
        )

    def probabilities(self, reply: Any, options: Sequence[str]) -> Mapping[str, float] | None:
        try:
            tokens = read_first_token(reply["choices"][0].get("logprobs"))
        except (LookupError, TypeError, AttributeError):  # they have a shape that no known server uses
            return None
        return sum_by_option(tokens, options) if tokens else None


def _count_output_tokens(usage: Mapping[str, Any]) -> int | None:
    """Return the number of output tokens that are billed, or None if the server does not say.

    Some servers count thinking tokens only in the total, and yet bill them as output.
    """
    prompt, output, total = (
        parse_token_count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total")
    )
    if output is None or prompt is None or total is None:
        return output
    return max(output, total - prompt)


class AzureClient(OpenAIClient):
    """Sends requests to Azure OpenAI. The model's name is azure/DEPLOYMENT."""

    def __init__(self, name: str, connection: Connection) -> None:
        address = _make_azure_address(connection.address, name.partition("/")[2])
        super().__init__(name, replace(connection, address=address))

    def make_auth_headers(self) -> dict[str, Any]:
        """Return Azure's key or token header, and leave out the headers that are meant for OpenAI."""
        # The SDK would add these from OpenAI's environment variables.
        headers: dict[str, Any] = dict.fromkeys(
            (*_read_custom_headers(), "Authorization", "OpenAI-Organization", "OpenAI-Project"), openai.omit
        )
        if self.connection.is_token:
            return headers | {"Authorization": f"Bearer {self.connection.key}"}
        return headers | {"api-key": self.connection.key or openai.omit}


def _make_azure_address(address: Address, deployment: str) -> Address:
    """Return the address to call, from whichever form of Azure URL the user pasted.

    A URL that ends in /v1 is kept. Otherwise the path is /openai/deployments/DEPLOYMENT for a dated API version or a
    pasted deployments URL. It is /openai/v1 for the rest, and for a Responses API URL or an undated version.
    """
    url = address.url.removesuffix("/chat/completions")
    query = {name: value for name, value in address.query.items() if name != "api-version"}
    default_version = os.getenv("AZURE_OPENAI_API_VERSION") or os.getenv("OPENAI_API_VERSION")
    version = address.query.get("api-version") or default_version
    if url.endswith("/responses") or version in ("v1", "preview", "latest"):
        url, version = url.removesuffix("/responses").partition("/openai/deployments/")[0], None
    if url.endswith("/v1"):
        return replace(address, url=url, query=address.query if version else query)
    # The deployment is always the model's name, even when a pasted URL holds another.
    root, has_deployment, _ = url.partition("/openai/deployments/")
    path = f"deployments/{deployment}" if version or has_deployment else "v1"
    if version:
        query["api-version"] = version
    return replace(address, url=f"{root.removesuffix('/openai')}/openai/{path}", query=query)


def _read_custom_headers() -> dict[str, str]:
    """Return the headers in OPENAI_CUSTOM_HEADERS, which the SDK adds to every request."""
    lines = (line.partition(":") for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
