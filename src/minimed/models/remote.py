"""Define the base class of clients that call a server over HTTP, and read what all servers' responses share."""

import re
import time
from abc import abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Literal

import httpx

from minimed.data.sources.network import UNTRUSTED_CERTIFICATE, is_certificate_error, parse_host
from minimed.data.text import parse_json
from minimed.models.api_errors import (
    BUDGET_IN_FLIGHT,
    PROBABILITIES_HINT,
    ApiError,
    ErrorRule,
    FailureKind,
    RequestFailure,
    find_rule,
    parse_api_error,
)
from minimed.models.client import ModelClient
from minimed.models.http import Address, ResponseTooLarge, Transport
from minimed.models.room import add_stated_counts
from minimed.types import SMALLEST_MAX_TOKENS, Completion, Request

MAX_SHOWN_CHARS, MAX_STORED_CHARS = 200, 4000  # of a server's error message
MAX_WITHOUT_LOGPROBS = 8  # after this many responses that lack them, and none that has them, the server gives none
CREDENTIAL = re.compile(r"(?=.*\d)\S{16,}")  # a secret of this form cannot be a part of an answer by chance


@dataclass(frozen=True)
class Connection:
    """Everything that a client needs to reach its server."""

    address: Address
    key: str = field(repr=False)  # or "" if none is set
    key_variable: str  # the environment variable that error messages name
    proxy: str | None = field(repr=False)
    timeout: float  # in seconds, for a whole request
    private: bool  # the prompts hold private data, so the server's error messages are not shown
    bypassed: str = ""  # the host of a proxy that is not used, because it may not receive private data
    is_token: bool = False  # the key is a bearer token
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # the user's own, with their values


class RemoteClient(ModelClient):
    """The base class of a provider's client. A subclass defines `messages`, `post` and `read`.

    `complete` builds the request's body with `messages`, sends it with `post`, and passes the response's JSON to
    `read`. It also handles network and API errors, so a subclass need not. A subclass may extend `body` to send more
    fields. To support logprobs, it asks for them in `body`, overrides `probabilities` and sets `gives_probabilities`.
    `post` should use `http`, which applies the URL's query, the proxy, the timeout and a limit on response size.
    """

    cacheable = True

    def __init__(self, name: str, connection: Connection) -> None:
        self.name, self.connection, self.endpoint = name, connection, connection.address.url
        self.refused: tuple[str, ...] = ()  # what the server has refused so far, which later requests avoid
        self.has_given_logprobs, self.without_logprobs = False, 0
        transport = Transport(connection.address, connection.proxy, connection.timeout, connection.headers)
        # A server may quote only the last word of a value such as "Bearer TOKEN".
        values = [part for value in connection.headers.values() for part in (value, value.split()[-1])]
        secrets = {connection.key, *connection.address.secrets, *values} - {""}
        self.secrets = _compile_secrets(secrets)
        self.credentials = _compile_secrets(filter(CREDENTIAL.fullmatch, secrets))
        self.http = httpx.Client(transport=transport, trust_env=False, follow_redirects=False)

    @abstractmethod
    def messages(self, request: Request) -> dict[str, Any]:
        """Return the fields of the request's body that hold the prompt and any system prompt."""

    @abstractmethod
    def post(self, body: dict[str, Any]) -> httpx.Response:
        """Send the body with the key, and return the HTTP response whatever its status. Let httpx's errors through."""

    @abstractmethod
    def read(self, reply: Any) -> Completion:
        """Return the completion in `reply`, which is the parsed JSON body of a successful response.

        A LookupError, TypeError or AttributeError means that the body has no completion, and the request is retried.
        """

    def probabilities(self, reply: Any, options: Sequence[str]) -> Mapping[str, float] | None:
        """Return the probability that the first token spells each option, or None if `reply` lacks logprobs."""
        return None

    def close(self) -> None:
        self.http.close()

    def body(self, request: Request, refused: Container[str]) -> dict[str, Any]:
        """Return the JSON body for a request. The request's `parameters` override the other fields.

        `refused` names what the server has refused before:

        - "max_tokens": The limit is sent as `max_completion_tokens` instead.
        - "small_budget": The limit is raised to SMALLEST_MAX_TOKENS.
        - "temperature": No temperature is sent, where it would otherwise be 0.
        - "many_logprobs": A subclass that asks for top logprobs asks for fewer.
        """
        body: dict[str, Any] = {"model": self.name.partition("/")[2], **self.messages(request)}
        max_tokens = max(request.max_tokens, SMALLEST_MAX_TOKENS) if "small_budget" in refused else request.max_tokens
        # max_tokens is tried first, because Ollama ignores the newer max_completion_tokens.
        body["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = max_tokens
        if "temperature" not in refused:
            body["temperature"] = 0
        body |= request.parameters
        if request.trial and type(body.get("seed")) is int:  # the same seed would give the same sample again
            body["seed"] += request.trial
        return body

    def complete(self, request: Request) -> Completion:
        """Make one attempt, and return its completion. Raise RequestFailure if there is none.

        The completion's `adapted` names what this request changed because the server had refused it.
        """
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
        """Return the completion, with any probabilities that were requested.

        A gateway may route a few requests to a server that gives none. Such a completion is kept if others had them,
        and is otherwise asked for again until that is clear.
        """
        completion = self.read(response_body)
        hide = partial(self.credentials.sub, "…")  # a gateway may give its complaint as a response
        completion = replace(
            completion, text=hide(completion.text), thinking=hide(completion.thinking), model=hide(completion.model)
        )
        if not completion.service_tier:  # the server does not say, so assume the tier that was asked for
            completion = replace(completion, service_tier=str(request.parameters.get("service_tier", ""))[:40])
        if not request.continuations or completion.status != "ok":
            return completion
        if probabilities := self.probabilities(response_body, request.continuations):
            self.has_given_logprobs = True
            return replace(completion, probabilities=(probabilities,))
        if self.has_given_logprobs or not completion.text:  # an empty response has no first token
            return completion
        self.without_logprobs += 1
        kind = FailureKind.ADAPTED if self.without_logprobs < MAX_WITHOUT_LOGPROBS else FailureKind.SETUP
        cause = f"{self.endpoint} ignores the request for logprobs, or gives some that cannot be used"
        raise RequestFailure(kind, f"{cause}. {PROBABILITIES_HINT}")

    def _classify_network_error(self, error: httpx.HTTPError) -> RequestFailure:
        """Return the failure for a request that got no whole response.

        A read or write timeout counts as rate limiting, so that fewer requests are sent at once.
        """
        connection = self.connection
        if isinstance(error, ResponseTooLarge):
            return RequestFailure(FailureKind.PERMANENT, str(error))
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return RequestFailure(
                FailureKind.RATE_LIMITED, f"no response within the timeout of {connection.timeout:g} s"
            )
        if is_certificate_error(error):
            return RequestFailure(FailureKind.SETUP, f"{self.endpoint}: {UNTRUSTED_CERTIFICATE}")
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return RequestFailure(FailureKind.TRANSIENT, "the connection broke")
        cause = f"cannot connect to {self.endpoint}"
        if connection.proxy:
            cause += f" through the proxy {parse_host(connection.proxy)}"
        if connection.bypassed:
            cause += (
                f" without the proxy, which gets private notes and headers only with --allow-host {connection.bypassed}"
            )
        return RequestFailure(FailureKind.TRANSIENT, cause)

    def _handle_api_error(
        self, response: httpx.Response, response_body: Any, request: Request, refused: Sequence[str]
    ) -> Completion:
        """Return a completion for an error that is the instance's result, such as a blocked prompt. Raise any other.

        If the server refused a parameter, it is added to `self.refused`, so that the retry avoids it.
        """
        api_error = parse_api_error(response.status_code, response_body, request.prompt)
        # Never change a parameter that the user chose, or raise a token limit that is large enough already.
        not_adaptable = {*refused, *request.parameters}
        if not request.continuations or "top_logprobs" in request.parameters:
            not_adaptable.add("many_logprobs")
        if request.max_tokens >= SMALLEST_MAX_TOKENS:
            not_adaptable.add("small_budget")
        retry_after = parse_retry_after(response)
        is_in_flight = api_error.status == 402 and retry_after
        rule = BUDGET_IN_FLIGHT if is_in_flight else find_rule(api_error, request.prompt, not_adaptable)
        if isinstance(rule.outcome, Completion):
            return add_stated_counts(rule.outcome, api_error.message)
        if rule.adapts:
            self.refused = tuple(sorted({*self.refused, rule.adapts}))
        cause = self._format_cause(rule, api_error)
        raise RequestFailure(rule.outcome, cause, retry_after, self._get_server_message(response))

    def _format_cause(self, rule: ErrorRule, api_error: ApiError) -> str:
        problem = "refused the key" if self.connection.key else "needs a key"
        to_check = " and the header ".join([self.connection.key_variable, *self.connection.headers])
        limit = re.search(r"\bLimit:? (\d{1,12})\b", api_error.message)
        return rule.cause.format(
            said=f"HTTP {api_error.status}{self._format_detail(api_error.message)}",
            endpoint=self.endpoint,
            status=api_error.status,
            key=f"{self.endpoint} {problem} (HTTP {api_error.status}). Check {to_check}",
            limit=f"{int(limit[1]):,} " if limit else "",
        )

    def _format_detail(self, message: str) -> str:
        """Return ": " and the server's message if it is safe to show, and "" otherwise."""
        message = " ".join(self.secrets.sub("…", message).split())
        # A long message is likely to be an echo of the request.
        if self.connection.private or not 0 < len(message) <= MAX_SHOWN_CHARS or not message.isprintable():
            return ""
        return f": {message.rstrip('.')}"

    def _get_server_message(self, response: httpx.Response) -> str:
        """Return the start of the response's body, without secrets. It may still hold private text."""
        return self.secrets.sub("…", response.text)[:MAX_STORED_CHARS]


def _compile_secrets(secrets: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that finds these texts, also where their signs are escaped for JSON, a URL or HTML."""

    def spell(sign: str) -> str:
        if sign.isascii() and sign.isalnum():
            return sign
        in_url = "".join(f"%{byte:02x}" for byte in sign.encode(errors="replace"))
        return rf"(?:\\{{0,7}}{re.escape(sign)}|\\{{1,4}}u{ord(sign):04x}|{in_url}|&#?\w{{2,6}};)"

    longest_first = sorted(secrets, key=len, reverse=True)  # one may be the start of another
    return re.compile("|".join("".join(map(spell, one)) for one in longest_first) or "(?!)", re.IGNORECASE)


def join_text_parts(parts: object) -> str:
    """Return the text of a response that is a list of typed parts."""
    if not isinstance(parts, list):
        raise TypeError
    return "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))


def parse_token_count(value: object) -> int | None:
    """Return a token count that a server reported, or None if it is not a plausible integer."""
    return value if type(value) is int and 0 <= value < 10**9 else None


def keep_token_counts(usage: Mapping[str, Any]) -> dict[str, Any]:
    """Return a response's usage block without anything but its counts, which may be nested one level deep."""

    def keep(block: Mapping[str, Any]) -> dict[str, int]:
        return {name: count for name, value in block.items() if (count := parse_token_count(value)) is not None}

    return keep(usage) | {name: keep(value) for name, value in usage.items() if isinstance(value, dict)}


def parse_retry_after(response: httpx.Response) -> float:
    """Return the seconds that the server asks us to wait, in a header or in the body, or 0 if it does not say."""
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


# Why a server ended a response. All providers share these lists, because gateways pass on each other's words.
FINISHED = (  # the model ended its turn, for which some servers give no reason
    "",
    *"stop stop_sequence end_turn eos eos_token complete completed finish finished normal stop_criteria_met".split(),
    *"tool_calls tool_call tool_use function_call".split(),
)
# A limit ended it. vLLM can also end a response that only repeats itself.
CUT = "length model_length max_tokens max_output_tokens token_limit model_context_window_exceeded repetition".split()
# A content filter ended it. These are prefixes, since Gemini adds ": REASON".
BLOCKED = "content_filter refusal safety prohibited_content recitation blocklist spii guardrail sensitive".split()


def read_stop_reason(reason: object, has_output: bool) -> Literal["finished", "cut", "blocked"]:
    """Return how a response ended. For any other reason its text is no answer, so raise a failure that is retried."""
    word = str(reason or "").lower()
    if not (word or has_output):  # a gateway sends this when the server behind it has failed
        raise LookupError
    if word in FINISHED:
        return "finished"
    if word in CUT:
        return "cut"
    if word.startswith(tuple(BLOCKED)):
        return "blocked"
    shown = f"the stop reason {word}" if re.fullmatch(r"[a-z_]{1,40}", word) else "an unknown stop reason"
    raise RequestFailure(FailureKind.TRANSIENT, f"the server gave {shown}, so the response may be unfinished")
