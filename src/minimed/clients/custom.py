"""A user's own model: a function from prompt to text, or a minimed.Client."""

from collections.abc import Callable

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.clients.client import ModelClient
from minimed.errors import InputError, Retry
from minimed.types import Client, Completion, Request


class CustomClient(ModelClient):
    """Touches only a Client's three members, since any others are its author's business."""

    def __init__(self, model: object, name: str) -> None:
        self.call_model: Callable[[Request], Completion]
        if isinstance(model, Client):
            self.name, self.endpoint, self.call_model = model.name, model.endpoint, model.complete
            self.cacheable, self.gives_probabilities = bool(model.endpoint), True
        elif callable(model):
            self.name, self.respects_max_tokens = f"python/{name}", False
            self.call_model = lambda request: _to_completion(model(request.prompt))
        else:
            raise InputError(f"{name}: a model is a name, a function from prompt to text, or a minimed.Client.")

    def check(self, request: Request) -> None:
        if not self.respects_max_tokens and (request.system or request.parameters):
            raise InputError(f"{self.name} gets only the prompt, so no system prompt or parameter applies. Remove it.")

    def complete(self, request: Request) -> Completion:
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


def _to_completion(response: object) -> Completion:
    if not isinstance(response, str):
        raise RequestFailure(FailureKind.PERMANENT, f"the function returned {type(response).__name__}, not text")
    return Completion(response)
