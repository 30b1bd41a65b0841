"""Wrap a user's custom model, which is a function from prompt to response or a `minimed.Client`, as a ModelClient."""

import re
from collections.abc import Callable
from contextlib import suppress

from minimed.data.plugins import describe_exception
from minimed.errors import InputError, Retry
from minimed.models.api_errors import QUOTA, QUOTA_SPENT, SERVER_ERROR, FailureKind, RequestFailure
from minimed.models.client import ModelClient
from minimed.models.values import PROBABILITIES_ADVICE, read_value
from minimed.types import UNANSWERED, Client, Completion, Request

# The base classes of timeouts and broken connections. They go by name, so that no library need be imported.
NETWORK_ERRORS = (
    *("TimeoutError", "ConnectionError"),  # Python's
    *("TimeoutException", "NetworkError", "RemoteProtocolError"),  # httpx's
    *("APIConnectionError", "Timeout"),  # those of the SDKs and of requests
)


class CustomClient(ModelClient):
    """Calls a custom model, and checks what it returns.

    Of a `minimed.Client` it uses only `name`, `endpoint` and `complete`. Any other member may mean something else to
    its author, even if ModelClient has one of that name.
    """

    def __init__(self, model: object, name: str, is_from_file: bool = False) -> None:
        self.call_model: Callable[[Request], Completion]
        if isinstance(model, Client):
            self.name, self.endpoint, self.call_model = model.name, model.endpoint, model.complete
            self.cacheable, self.gives_probabilities, self.takes_json_schema = bool(model.endpoint), True, True
        elif callable(model):
            self.name, self.respects_max_tokens, self.gives_probabilities = f"python/{name}", False, True
            self.call_model = lambda request: _to_completion(model(request.prompt), request)
        else:
            raise InputError(f"{name}: a model is a name, a function from prompt to text, or a minimed.Client.")
        self.may_change = is_from_file or not self.cacheable

    def check(self, request: Request) -> None:
        """Raise InputError if the model is a plain function, and the request has a system prompt or parameters."""
        if not self.respects_max_tokens and (request.system or request.parameters):
            raise InputError(f"{self.name} gets only the prompt, so no system prompt or parameter applies. Remove it.")

    def complete(self, request: Request) -> Completion:
        """Call the model once. `Retry` or an outage is a transient failure, and an unusable result a permanent one."""
        try:
            completion = self.call_model(request)
        except Retry as retry:
            raise RequestFailure(FailureKind.TRANSIENT, "asked for a retry", retry.after) from None
        except Exception as error:
            if failure := _classify_exception(error):
                raise failure from None
            raise
        if not isinstance(completion, Completion):
            raise RequestFailure(
                FailureKind.PERMANENT, f"the client returned {type(completion).__name__}, not a Completion"
            )
        if completion.status not in ("ok", "empty", *UNANSWERED):
            raise RequestFailure(FailureKind.PERMANENT, "the client reported a failure")
        return completion


def is_function(model: object) -> bool:
    """Return whether a model is a plain function, or another callable, rather than a name or a client."""
    return callable(model) and not isinstance(model, Client)


def _to_completion(value: object, request: Request) -> Completion:
    """Return what a function returned as a completion. Raise RequestFailure if it is no response to the request."""
    try:
        completion = read_value(value, request.options, request.positive)
    except ValueError as error:
        raise RequestFailure(FailureKind.PERMANENT, f"the function returned {error}") from None
    if request.continuations and not completion.probabilities:
        cause = f"it cannot give probabilities, as it returns text or a label. {PROBABILITIES_ADVICE}"
        raise RequestFailure(FailureKind.SETUP, cause)
    return completion


def _classify_exception(error: Exception) -> RequestFailure | None:
    """Return the failure for an exception that says that the model's own server is down or busy, and else None."""
    response, cause = getattr(error, "response", None), f"raised {describe_exception(error)}"
    status = getattr(response, "status_code", None)
    if response is None or not isinstance(status, int):
        is_network_error = any(kind.__name__ in NETWORK_ERRORS for kind in type(error).__mro__)
        return RequestFailure(FailureKind.TRANSIENT, cause) if is_network_error else None
    if status not in (408, 429, *SERVER_ERROR):
        return None
    if status == 429 and re.search(QUOTA, str(error).lower()):
        return RequestFailure(FailureKind.QUOTA, QUOTA_SPENT.format(said=cause))
    from minimed.models.remote import parse_retry_after

    retry_after = 0.0
    with suppress(AttributeError, RuntimeError):  # the response may be of any library, or a stream that was not read
        retry_after = parse_retry_after(response)
    kind = FailureKind.RATE_LIMITED if status == 429 else FailureKind.TRANSIENT
    return RequestFailure(kind, f"{cause} (HTTP {status})", retry_after)
