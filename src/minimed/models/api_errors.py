"""Classify a server's error by its HTTP status and its text, to decide what to do about it.

To support another server's errors, add their wording to a pattern, or add a rule to RULES. The first rule that matches
decides. Some servers quote the prompt in an error. This is called an echo here, and it must not be mistaken for the
server's own words.
"""

import json
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from minimed.data.text import parse_json
from minimed.types import SMALLEST_MAX_TOKENS, Completion


class FailureKind(Enum):
    """The kinds of failed attempt. The retry policy in `engine/retries.py` acts on these."""

    TRANSIENT = auto()  # worth another try
    RATE_LIMITED = auto()  # worth another try, with fewer requests at once
    SERVER_MEMORY_FULL = auto()  # the requests in flight do not fit in the server together
    ADAPTED = auto()  # try again at once, usually because the client has changed a parameter
    REJECTED = auto()  # the server refuses this request, and no rule says why
    PERMANENT = auto()  # this request cannot succeed, for a reason that is not the model's doing
    OVER_TOKEN_QUOTA = auto()  # this request alone exceeds the account's limit of tokens a minute
    QUOTA = auto()  # no request will succeed until someone pays, or raises a limit
    SETUP = auto()  # no request will succeed until the command changes


class RequestFailure(Exception):
    """Raised when one attempt gives no completion.

    Attributes:
        cause: A description for the user. It never holds private text or a key.
        retry_after: The seconds that the server asked us to wait, or 0.
        server_message: The body of the server's response, with keys removed. It may hold private text.
    """

    def __init__(self, kind: FailureKind, cause: str, retry_after: float = 0.0, server_message: str = "") -> None:
        super().__init__(cause)
        self.kind, self.cause, self.retry_after, self.server_message = kind, cause, retry_after, server_message

    def with_kind(self, kind: FailureKind) -> "RequestFailure":
        """Return a copy of this failure with another kind."""
        return RequestFailure(kind, self.cause, self.retry_after, self.server_message)


MAX_MESSAGE_CHARS = 1000


@dataclass(frozen=True)
class ErrorRule:
    """Says how to recognize one kind of API error, and what it means.

    In `cause`, {said} is the status and, if it is safe to show, the server's message. {key} is a hint to check the API
    key. `RemoteClient` also fills in {endpoint}, {status} and {limit}, the account's limit of tokens a minute.
    """

    statuses: Container[int]
    pattern: str  # a lower-case regular expression to find in the error's text. "" matches any error.
    outcome: FailureKind | Completion  # a completion suits only an error that the same prompt would always get
    cause: str = "{said}"  # a template for the message to the user
    adapts: str = ""  # the change that `RemoteClient.body` should make to later requests


@dataclass(frozen=True)
class ApiError:
    """A server's error, in a form that is the same for every provider."""

    status: int
    labels: str  # the error's `code`, `type` and `param` fields, joined into one text
    message: str  # with any echo of the prompt removed


BAD_REQUEST = (400, 422)
# A gateway may pass on an error inside a 200, with no status of its own.
BAD_REQUEST_OR_200 = (200, *BAD_REQUEST)
SERVER_ERROR = range(500, 1000)
CLIENT_ERROR = range(400, 500)

# Patterns to find in an error's lower-cased text.
SERVER_MEMORY_FULL = r"context size has been exceeded|kv cache"
TRANSIENT = r"server_error|content_filter_error|service (is )?unavailable|try again later|overloaded|temporarily"
QUOTA = (
    r"insufficient_quota|credit balance|insufficient (credits|balance)|billing_(hard_limit|not_active|error)"
    r"|budget.{0,12}exceeded|api usage limits|spending limit|key limit exceeded"
)
OVER_ACCOUNT_LIMIT = r"request too large.{0,200}per min|per min.{0,200}reduce your message size"
RATE_LIMIT = r"rate.?limit|tokens per"
BLOCKED = (
    r"content.?(filter|policy|management policy)|responsibleaipolicy|invalid_prompt|prohibited_content"
    r"|(input|prompt) was flagged|requires moderation|(bio|cyber)_policy|content was flagged"
)
FIREWALL = r"firewall|virtual network|public (network )?access is disabled|private endpoint|ip (address|not auth)"
BAD_KEY = r"invalid_api_key|api key not valid|incorrect api key|authentication_error"
NO_MODEL = r"model_not_found|deploymentnotfound|model_decommissioned|invalid model|not a valid model"
TOKEN_LIMIT = r"max_(completion_|output_)?tokens"
MAX_TOKENS_TOO_SMALL = (
    rf"{TOKEN_LIMIT}.{{0,80}}(below minimum|(>=|at least|or equal to|minimum\D{{0,12}}) ?\W?{SMALLEST_MAX_TOKENS}\b)"
)
MAX_TOKENS_TOO_LARGE = rf"{TOKEN_LIMIT}.{{0,80}}(less than or equal|supports at most|maximum allowed number of output)"
TOO_LONG = (
    r"context.?(length|size|window|limit)|(prompt|input) is too long|maximum (model|prompt) length"
    r"|input token count.{0,40}exceeds|input length.{0,40}exceeds|string_above_max_length|request_too_large"
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"
)
# The lookahead skips an echo of the request's body, which has `"logprobs": true`.
NO_LOGPROBS = r"log.?prob(s|abilities)(?!\W{1,4}(true|\d))"
# Servers word their limit in many ways, so any complaint about logprobs is first answered by asking for fewer.
TOO_MANY_LOGPROBS = rf"{NO_LOGPROBS}|logprobs.{{0,80}}(less than|<=|at most|between|greater than|maximum|range|exceed)"
ONLY_RESPONSES_API = r"only (supported|available) (in|with|through|via) (the )?\W?(/?v1/responses|responses api)"
OUT_OF_TOKENS = r"max_tokens or model output limit was reached"


def _make_unsupported_pattern(parameter: str) -> str:
    """Return a pattern that matches an error which says that this parameter is not supported.

    The name alone is not enough, since an error may echo the request, and a note may say "temperature".
    """
    return (
        rf"{parameter}\W{{0,3}}(parameter |value )?(is )?(not (supported|allowed|permitted)|unsupported|deprecated)"
        rf"|(unsupported|unrecognized|(not|n't) support)( parameters?| value| request argument supplied)?\W+{parameter}"
    )


NO_TEMPERATURE = (
    rf"param=temperature|{_make_unsupported_pattern('temperature')}|only the default.{{0,20}}temperature"
    r"|temperature\W{0,3}(must be|may only|can only|does not support|cannot be)|invalid temperature: only"
    r"|(temperature\W+and\W+top_p|top_p\W+and\W+temperature).{0,30}(cannot|both|only one)"
)
NO_MAX_TOKENS = (
    rf"{_make_unsupported_pattern('max_tokens')}|unsupported\w* .*param=max_tokens\b|use \W?max_completion_tokens"
)

# Messages for the user, mostly templates for `ErrorRule.cause`.
NO_SUCH_MODEL = (
    "{endpoint} has no such model ({said}). Check the name, which may be retired, and the base URL, "
    "which usually ends in /v1"
)
PROBABILITIES_HINT = "Leave out --probabilities and --threshold, or use another model or server"
NO_PROBABILITIES = "it refuses to give logprobs ({said}), as reasoning models do. " + PROBABILITIES_HINT
TOO_MANY_TOKENS = "it cannot write so many tokens"
QUOTA_SPENT = "the quota is spent ({said}). Add credit, or raise the spending cap"
TOO_LARGE_FOR_ACCOUNT = (
    # {limit} is empty, or a number and a space.
    "the prompt is larger than the account's limit of {limit}tokens a minute (HTTP {status}). Raise that limit"
)

RULES = (
    ErrorRule(
        range(300, 400), "", FailureKind.SETUP, "{endpoint} redirects, which is never followed. Give the final URL"
    ),
    ErrorRule(
        (*SERVER_ERROR, 200),
        SERVER_MEMORY_FULL,
        FailureKind.SERVER_MEMORY_FULL,
        "the server's context is full ({said})",
    ),
    ErrorRule((*SERVER_ERROR, 408, 409, 425, 499), "", FailureKind.TRANSIENT),
    ErrorRule((401,), "", FailureKind.SETUP, "{key}"),
    ErrorRule((402,), "", FailureKind.QUOTA, QUOTA_SPENT),
    ErrorRule(
        (*BAD_REQUEST, 404),
        ONLY_RESPONSES_API,
        FailureKind.SETUP,
        "it works only with OpenAI's Responses API (v1/responses), which minimed does not use. Choose a chat model, "
        "or call it from a Python function",
    ),
    ErrorRule((404, 405, 410), "", FailureKind.SETUP, NO_SUCH_MODEL),
    ErrorRule((407,), "", FailureKind.SETUP, "the proxy needs a password (HTTP 407). Put it in the proxy's URL"),
    ErrorRule((*CLIENT_ERROR, 200), QUOTA, FailureKind.QUOTA, QUOTA_SPENT),
    ErrorRule((413, 429), OVER_ACCOUNT_LIMIT, FailureKind.OVER_TOKEN_QUOTA, TOO_LARGE_FOR_ACCOUNT),
    ErrorRule((429,), "", FailureKind.RATE_LIMITED, "rate limited ({said})"),
    ErrorRule((413,), RATE_LIMIT, FailureKind.OVER_TOKEN_QUOTA, TOO_LARGE_FOR_ACCOUNT),
    ErrorRule((413,), "", Completion("", "too_long")),
    ErrorRule(
        (403,), FIREWALL, FailureKind.SETUP, "a firewall keeps this machine from {endpoint} (HTTP 403). Ask its owner"
    ),
    ErrorRule(BAD_REQUEST, TOO_MANY_LOGPROBS, FailureKind.ADAPTED, "refused so many logprobs", adapts="many_logprobs"),
    ErrorRule((*BAD_REQUEST_OR_200, 403), NO_LOGPROBS, FailureKind.SETUP, NO_PROBABILITIES),
    ErrorRule((*BAD_REQUEST_OR_200, 403), NO_MODEL, FailureKind.SETUP, NO_SUCH_MODEL),
    ErrorRule((*BAD_REQUEST_OR_200, 403), TRANSIENT, FailureKind.TRANSIENT),
    ErrorRule((*BAD_REQUEST_OR_200, 403), BLOCKED, Completion("", "blocked")),
    ErrorRule((403,), "request blocked: ", Completion("", "blocked")),  # by one of OpenRouter's guardrails
    ErrorRule((403,), "", FailureKind.SETUP, "{key}"),
    ErrorRule(BAD_REQUEST_OR_200, BAD_KEY, FailureKind.SETUP, "{key}"),
    ErrorRule(
        BAD_REQUEST, MAX_TOKENS_TOO_SMALL, FailureKind.ADAPTED, "refused so small a budget", adapts="small_budget"
    ),
    ErrorRule(BAD_REQUEST, MAX_TOKENS_TOO_LARGE, FailureKind.SETUP, TOO_MANY_TOKENS + " ({said}). Lower its budget"),
    ErrorRule(BAD_REQUEST_OR_200, TOO_LONG, Completion("", "too_long")),
    ErrorRule(BAD_REQUEST_OR_200, OUT_OF_TOKENS, Completion("", cut=True)),  # truncated before any text
    ErrorRule(BAD_REQUEST, NO_MAX_TOKENS, FailureKind.ADAPTED, "refused max_tokens", adapts="max_tokens"),
    ErrorRule(BAD_REQUEST, NO_TEMPERATURE, FailureKind.ADAPTED, "refused temperature", adapts="temperature"),
    ErrorRule(range(200, 300), "", FailureKind.TRANSIENT),
)
# For a 402 that says when to try again. OpenRouter sends one while the requests in flight reserve the credit.
BUDGET_IN_FLIGHT = ErrorRule((402,), "", FailureKind.RATE_LIMITED, "rate limited ({said})")
DEFAULT_RULE = ErrorRule(CLIENT_ERROR, "", FailureKind.REJECTED)


def find_rule(error: ApiError, prompt: str, adapted: Container[str]) -> ErrorRule:
    """Return the first rule that matches the error, or DEFAULT_RULE.

    A rule is skipped if its `adapts` is in `adapted`, which names the changes that were made already or are not
    allowed.
    """
    error_text, prompt_text = f"{error.labels} {error.message}".lower(), prompt.lower()
    for rule in RULES:
        if error.status not in rule.statuses or rule.adapts in adapted:
            continue
        # A match that is also in the prompt may be an echo, so it does not count.
        if not rule.pattern or any(
            match[0] not in prompt_text for match in re.finditer(rule.pattern, error_text, re.DOTALL)
        ):
            return rule
    return DEFAULT_RULE


def parse_api_error(status: int, body: Any, prompt: str) -> ApiError:
    """Return the error in a response's parsed JSON body. An error inside a 200 takes its status from its `code`."""
    errors = [_extract_error(body)]
    if isinstance(metadata := errors[0].get("metadata"), dict) and (raw := metadata.get("raw")):
        with suppress(ValueError, TypeError):  # OpenRouter nests the error of the server behind it
            raw = parse_json(raw)
        errors.append(_extract_error({"error": raw} if isinstance(raw, str) else raw))
    if status < 300 and re.fullmatch(r"[45]\d\d", code := str(errors[0].get("code"))):
        status = int(code)
    labels = " ".join(f"{error.get('code')} {error.get('type')} param={error.get('param')}" for error in errors)
    message = ": ".join(str(error.get("message") or error.get("detail") or "") for error in errors)
    return ApiError(status, labels[:MAX_MESSAGE_CHARS], _remove_prompt_echo(message, prompt))


def _extract_error(body: Any) -> dict[str, Any]:
    """Return the dict that describes the error, wherever this server puts it in the body, or {} if there is none."""
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error") or body
    return error if isinstance(error, dict) else {**body, "message": f"{error} {body.get('message', '')}".strip()}


def _remove_prompt_echo(message: str, prompt: str) -> str:
    """Return the message, shortened, with "…" in place of the prompt and of any phrase quoted from it."""
    for echo in (prompt, repr(prompt)[1:-1], json.dumps(prompt)[1:-1]):
        message = message.replace(echo, "…")
    message = message[:MAX_MESSAGE_CHARS]
    for _, quoted in re.findall(r"""(["'`])([^"'`]+ [^"'`]+)\1""", message):
        if quoted.strip(".… ") in prompt:
            message = message.replace(quoted, "…")
    return message
