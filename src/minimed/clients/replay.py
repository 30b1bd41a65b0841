"""This module has the client for responses that exist already, such as imported predictions or a trivial baseline's."""

from collections.abc import Mapping

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.clients.client import ModelClient
from minimed.types import Completion, Request


class ReplayClient(ModelClient):
    """Holds responses by scenario and instance id. A run reads `imported_responses`, and calls no model."""

    def __init__(
        self,
        name: str,
        responses: Mapping[tuple[str, str], Completion],
        respects_max_tokens: bool = False,
        is_trivial: bool = False,
    ) -> None:
        self.name, self.imported_responses = name, responses
        self.respects_max_tokens, self.is_trivial = respects_max_tokens, is_trivial

    def complete(self, request: Request) -> Completion:
        """Raise RequestFailure, since this is called only for an instance that has no recorded response."""
        raise RequestFailure(FailureKind.SETUP, "it has no reply to one of the instances")
