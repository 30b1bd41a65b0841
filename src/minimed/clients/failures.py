"""The ways in which one attempt can fail."""

from enum import Enum, auto


class Fault(Enum):
    PASSING = auto()  # worth another try
    BUSY = auto()  # worth another try, with fewer requests at once
    ADAPTED = auto()  # the client changed a parameter, so try again at once
    REJECTED = auto()  # this request will not succeed
    QUOTA = auto()  # no request will succeed until someone pays
    SETUP = auto()  # no request will succeed until the command changes


class Failure(Exception):
    """One attempt that gave no completion. The cause never holds private text or a key."""

    def __init__(self, fault: Fault, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.fault, self.cause, self.retry_after = fault, cause, retry_after
