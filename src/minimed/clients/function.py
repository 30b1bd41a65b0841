"""Any Python function from prompt to text."""

from collections.abc import Callable

from minimed.types import Completion, Failure, Fault, Request


class FunctionClient:
    endpoint = ""

    def __init__(self, name: str, function: Callable[[str], str]) -> None:
        self.name, self.function = name, function

    def complete(self, request: Request) -> Completion:
        reply = self.function(request.prompt)
        if not isinstance(reply, str):
            raise Failure(Fault.REJECTED, f"the function returned {type(reply).__name__}, not text")
        return Completion(reply)
