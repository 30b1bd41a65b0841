"""A model known only by replies that it gave elsewhere."""

from collections.abc import Mapping

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.clients.client import ModelClient
from minimed.types import Completion, Request


class ReplayClient(ModelClient):
    def __init__(
        self,
        name: str,
        responses: Mapping[tuple[str, str], Completion],
        respects_max_tokens: bool = False,
        is_trivial: bool = False,
    ) -> None:
        self.name, self.recorded = name, responses
        self.respects_max_tokens, self.is_trivial = respects_max_tokens, is_trivial

    def complete(self, request: Request) -> Completion:
        raise RequestFailure(FailureKind.SETUP, "it has no reply to one of the instances")
