"""What every HTTP provider shares: one attempt, and what its outcome means."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx

from minimed.clients.api_errors import (
    PROBABILITIES_HINT,
    ApiError,
    ErrorRule,
    FailureKind,
    RequestFailure,
    find_rule,
    parse_api_error,
)
from minimed.clients.client import ModelClient
from minimed.clients.http import Address, ResponseTooLarge, Transport
from minimed.files.text import parse_json
from minimed.sources.network import UNTRUSTED_CERTIFICATE, is_certificate_error, parse_host
from minimed.types import SMALLEST_MAX_TOKENS, Completion, Request

MAX_SHOWN_CHARS, MAX_STORED_CHARS = 200, 4000  # characters of a server's error


@dataclass(frozen=True)
class Connection:
    address: Address
    key: str = field(repr=False)
    key_variable: str
    proxy: str | None = field(repr=False)
    timeout: float
    private: bool
    bypassed: str = ""  # the host of a proxy that may not have private notes
    is_token: bool = False  # the key is a bearer token


class RemoteClient(ModelClient):
    """A provider adds `messages`, `post` and `read`."""

    cacheable = True

    def __init__(self, name: str, connection: Connection) -> None:
        self.name, self.connection, self.endpoint = name, connection, connection.address.url
        self.refused: tuple[str, ...] = ()
        transport = Transport(self.endpoint, connection.proxy, connection.timeout)
        self.http = httpx.Client(transport=transport, trust_env=False, follow_redirects=False)

    @abstractmethod
    def messages(self, request: Request) -> dict[str, Any]:
        """The part of the body that holds the prompts."""

    @abstractmethod
    def post(self, body: dict[str, Any]) -> httpx.Response: ...

    @abstractmethod
    def read(self, reply: Any) -> Completion: ...

    def probabilities(self, reply: Any, options: Sequence[str]) -> Mapping[str, float] | None:
        """Each option's share of the first token, if the reply has them."""
        return None

    def close(self) -> None:
        self.http.close()

    def body(self, request: Request, refused: Container[str]) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.name.partition("/")[2], **self.messages(request)}
        max_tokens = max(request.max_tokens, SMALLEST_MAX_TOKENS) if "small_budget" in refused else request.max_tokens
        # max_tokens comes first because Ollama ignores its successor.
        body["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = max_tokens
        if "temperature" not in refused:
            body["temperature"] = 0
        return body | dict(request.parameters)

    def complete(self, request: Request) -> Completion:
        refused = self.refused
        if request.max_tokens >= SMALLEST_MAX_TOKENS:
            refused = tuple(name for name in refused if name != "small_budget")
        try:
            response = self.post(self.body(request, refused))
        except httpx.HTTPError as error:
            raise self._classify_network_error(error) from None
        try:
            response_body = parse_json(response.content)
        except ValueError:
            response_body = None
        if not response.is_success or (isinstance(response_body, dict) and response_body.get("error")):
            return replace(self._handle_api_error(response, response_body, request, refused), adapted=refused)
        try:
            return replace(self._read_with_probabilities(response_body, request), adapted=refused)
        except (LookupError, TypeError, AttributeError):
            cause = f"HTTP {response.status_code} with no completion in it"
            raise RequestFailure(
                FailureKind.TRANSIENT, cause, server_message=self._get_server_message(response)
            ) from None

    def _read_with_probabilities(self, response_body: Any, request: Request) -> Completion:
        completion = self.read(response_body)
        if not request.continuations or completion.status != "ok":
            return completion
        if probabilities := self.probabilities(response_body, request.continuations):
            return replace(completion, probabilities=(probabilities,))
        if completion.text:  # an empty reply has no first token
            raise RequestFailure(
                FailureKind.SETUP, f"{self.endpoint} ignores the request for logprobs. {PROBABILITIES_HINT}"
            )
        return completion

    def _classify_network_error(self, error: httpx.HTTPError) -> RequestFailure:
        connection = self.connection
        if isinstance(error, ResponseTooLarge):
            return RequestFailure(FailureKind.PERMANENT, str(error))
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return RequestFailure(FailureKind.RATE_LIMITED, f"no reply within the timeout of {connection.timeout:g} s")
        if is_certificate_error(error):
            return RequestFailure(FailureKind.SETUP, f"{self.endpoint}: {UNTRUSTED_CERTIFICATE}")
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return RequestFailure(FailureKind.TRANSIENT, "the connection broke")
        cause = f"cannot connect to {self.endpoint}"
        if connection.proxy:
            cause += f" through the proxy {parse_host(connection.proxy)}"
        if connection.bypassed:
            cause += f" without the proxy, which gets private notes only with --allow-host {connection.bypassed}"
        return RequestFailure(FailureKind.TRANSIENT, cause)

    def _handle_api_error(
        self, response: httpx.Response, response_body: Any, request: Request, refused: Sequence[str]
    ) -> Completion:
        """The refusals that are an instance's result; the others are raised."""
        api_error = parse_api_error(response.status_code, response_body, request.prompt)
        # Neither a parameter that the user chose nor a budget that is large enough is ours to change.
        not_adaptable = {*refused, *request.parameters}
        if request.max_tokens >= SMALLEST_MAX_TOKENS:
            not_adaptable.add("small_budget")
        rule = find_rule(api_error, request.prompt, not_adaptable)
        if isinstance(rule.meaning, Completion):
            return rule.meaning
        if rule.adapts:
            self.refused = tuple(sorted({*self.refused, rule.adapts}))
        raise RequestFailure(
            rule.meaning,
            self._format_cause(rule, api_error),
            _parse_retry_after(response),
            self._get_server_message(response),
        )

    def _format_cause(self, rule: ErrorRule, api_error: ApiError) -> str:
        problem = "refused the key" if self.connection.key else "needs a key"
        limit = re.search(r"\bLimit:? (\d{1,12})\b", api_error.message)
        return rule.cause.format(
            said=f"HTTP {api_error.status}{self._format_detail(api_error.message)}",
            endpoint=self.endpoint,
            status=api_error.status,
            key=f"{self.endpoint} {problem} (HTTP {api_error.status}). Check {self.connection.key_variable}",
            limit=f"{int(limit[1]):,} " if limit else "",
        )

    def _format_detail(self, message: str) -> str:
        message = " ".join(self._redact_secrets(message).split())
        # A long message is likely to be an echo of the request.
        if self.connection.private or not 0 < len(message) <= MAX_SHOWN_CHARS or not message.isprintable():
            return ""
        return f": {message.rstrip('.')}"

    def _get_server_message(self, response: httpx.Response) -> str:
        return self._redact_secrets(response.text)[:MAX_STORED_CHARS]

    def _redact_secrets(self, text: str) -> str:
        for secret in filter(None, (self.connection.key, *self.connection.address.secrets)):
            escaped = json.dumps(secret)[1:-1]
            for spelling in (secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")):
                text = text.replace(spelling, "…")
        return text


def encode_body(body: dict[str, Any]) -> bytes:
    return json.dumps(body).encode()


def parse_token_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None


def _parse_retry_after(response: httpx.Response) -> float:
    milliseconds, retry_after = response.headers.get("retry-after-ms", ""), response.headers.get("retry-after", "")
    for value, unit in ((milliseconds, 1000), (retry_after, 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value):
            return float(value) / unit
    if in_body := re.search(r"retryDelay\W{1,8}(\d{1,12}(\.\d+)?)s", response.text):  # Gemini
        return float(in_body[1])
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
