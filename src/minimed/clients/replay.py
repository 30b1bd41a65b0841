"""A model known only by replies that it gave elsewhere."""

from collections.abc import Mapping

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.clients.client import ModelClient
from minimed.types import Completion, Request


class ReplayClient(ModelClient):
    def __init__(
        self, name: str, replies: Mapping[tuple[str, str], Completion], respects_max_tokens: bool = False
    ) -> None:
        self.name, self.recorded, self.respects_max_tokens = name, replies, respects_max_tokens

    def complete(self, request: Request) -> Completion:
        raise RequestFailure(FailureKind.SETUP, "it has no reply to one of the instances")
