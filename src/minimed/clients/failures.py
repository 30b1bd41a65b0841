"""The ways in which one attempt can fail."""

from enum import Enum, auto


class FailureKind(Enum):
    PASSING = auto()  # worth another try
    BUSY = auto()  # worth another try, with fewer requests at once
    CROWDED = auto()  # the requests in flight do not fit in the server together
    ADAPTED = auto()  # the client changed a parameter, so try again at once
    REJECTED = auto()  # the server refuses this request, for a reason that we do not know
    UNFIT = auto()  # this request cannot succeed, for a reason that is not the model's doing
    OVER_LIMIT = auto()  # this request is too large for the account
    QUOTA = auto()  # no request will succeed until someone pays
    SETUP = auto()  # no request will succeed until the command changes


class RequestFailure(Exception):
    """One attempt that gave no completion. The cause never holds private text or a key. The words may hold text."""

    def __init__(self, fault: FailureKind, cause: str, retry_after: float = 0.0, words: str = "") -> None:
        super().__init__(cause)
        self.fault, self.cause, self.retry_after, self.words = fault, cause, retry_after, words

    def as_a(self, fault: FailureKind) -> "RequestFailure":
        return RequestFailure(fault, self.cause, self.retry_after, self.words)
