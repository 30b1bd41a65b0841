"""Wrap a user's custom model, which is a function from prompt to response or a `minimed.Client`, as a ModelClient."""

from collections.abc import Callable, Mapping
from numbers import Real
from string import ascii_uppercase
from typing import Any

from minimed.errors import InputError, Retry
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.client import ModelClient
from minimed.types import Client, Completion, Request

PROBABILITIES_ADVICE = 'Have it return, for example, {"A": 0.8, "B": 0.2}'
ROUNDING_ALLOWANCE = 0.05  # how far the sum of rounded probabilities may be from 1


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
        """Call the model once. Its `Retry` becomes a transient failure, and an unusable result a permanent one."""
        try:
            completion = self.call_model(request)
        except Retry as retry:
            raise RequestFailure(FailureKind.TRANSIENT, "asked for a retry", retry.after) from None
        if not isinstance(completion, Completion):
            raise RequestFailure(
                FailureKind.PERMANENT, f"the client returned {type(completion).__name__}, not a Completion"
            )
        if completion.status == "failed":
            raise RequestFailure(FailureKind.PERMANENT, "the client reported a failure")
        return completion


def _to_completion(response: object, request: Request) -> Completion:
    """Return a function's text or probabilities as a completion. Raise RequestFailure for anything else."""
    if isinstance(response, Mapping):
        if fault := _find_fault(response):
            raise RequestFailure(FailureKind.PERMANENT, f"the function returned {fault}. {PROBABILITIES_ADVICE}")
        probabilities = {letter: float(p) for letter, p in sorted(response.items())}
        likeliest = max(probabilities, key=probabilities.__getitem__)
        return Completion(likeliest if probabilities[likeliest] else "", probabilities=(probabilities,))
    if not isinstance(response, str):
        raise RequestFailure(FailureKind.PERMANENT, f"the function returned {type(response).__name__}, not text")
    if request.continuations:
        cause = f"it cannot give probabilities, as it returns text. {PROBABILITIES_ADVICE}"
        raise RequestFailure(FailureKind.SETUP, cause)
    return Completion(response)


def _find_fault(probabilities: Mapping[Any, Any]) -> str:
    """Return why a function's dict cannot be read as the options' probabilities, or "" if it can."""
    if not probabilities or not set(probabilities) <= set(ascii_uppercase):
        return "a dict whose keys are not the options' letters"
    if not all(isinstance(p, Real) and 0 <= float(p) <= 1 for p in probabilities.values()):
        return "a probability that is not from 0 to 1"
    total = sum(probabilities.values())
    if total > 1 + ROUNDING_ALLOWANCE:
        return "probabilities that add up to more than 1"
    if len(probabilities) == 1 and total < 1 - ROUNDING_ALLOWANCE:  # scaled to sum to 1, it would read as certain
        return "the probability of only one option"
    return ""
