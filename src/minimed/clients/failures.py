"""The ways in which one attempt can fail."""

from enum import Enum, auto


class FailureKind(Enum):
    TRANSIENT = auto()  # worth another try
    RATE_LIMITED = auto()  # worth another try, with fewer requests at once
    CONTEXT_FULL = auto()  # the requests in flight do not fit in the server together
    ADAPTED = auto()  # the client changed a parameter, so try again at once
    REJECTED = auto()  # the server refuses this request, for a reason that we do not know
    PERMANENT = auto()  # this request cannot succeed, for a reason that is not the model's doing
    OVER_LIMIT = auto()  # this request is too large for the account
    QUOTA = auto()  # no request will succeed until someone pays
    SETUP = auto()  # no request will succeed until the command changes


class RequestFailure(Exception):
    """One attempt that gave no completion. The cause never holds private text or a key. The words may hold text."""

    def __init__(self, kind: FailureKind, cause: str, retry_after: float = 0.0, server_message: str = "") -> None:
        super().__init__(cause)
        self.kind, self.cause, self.retry_after, self.server_message = kind, cause, retry_after, server_message

    def with_kind(self, kind: FailureKind) -> "RequestFailure":
        return RequestFailure(kind, self.cause, self.retry_after, self.server_message)
