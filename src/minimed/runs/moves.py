"""A server that has come back at another endpoint."""

import logging
from collections import defaultdict
from collections.abc import Callable

from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.runs.replies import ResponseStore
from minimed.runs.roles import ModelCall, ModelHandle
from minimed.types import Completion, Request

log = logging.getLogger("minimed")

GREETING = Request("Reply with the word OK.", 512)


def follow_moved_servers(responses: ResponseStore, ask: Callable[[ModelCall], Completion] | None) -> None:
    """Accept replies stored under another endpoint, if the new one names the same model.

    Without `ask`, as in a dry run, assume that it will.
    """
    for handle in responses.plan.handles:
        here, earlier = handle.client.endpoint, _served(responses, handle)
        named_here = earlier.pop(here, None)
        if not earlier:
            continue
        is_news = named_here is None
        if named_here is None and ask:
            named_here = {_greet(responses, handle, earlier, ask).model}
        same = [endpoint for endpoint, names in earlier.items() if named_here is None or names & named_here]
        if same and is_news:
            log.warning("%s has moved from %s to the endpoint %s. Going on.", handle.name, same[-1], here)
        for endpoint in same:
            responses.move(handle.name, endpoint, here)


def _served(responses: ResponseStore, handle: ModelHandle) -> dict[str, set[str]]:
    """The models that this role's stored replies name, by endpoint."""
    served: defaultdict[str, set[str]] = defaultdict(set)
    for key, completion in (responses.inherited | responses.journal).items():
        if key.name == handle.name and completion.status in ("ok", "empty"):
            served[key.endpoint].add(completion.model)
    return dict(served)


def _greet(
    responses: ResponseStore, handle: ModelHandle, earlier: dict[str, set[str]], ask: Callable[[ModelCall], Completion]
) -> Completion:
    call = ModelCall(handle, GREETING, private=True)
    greeting, before = ask(call), set().union(*earlier.values())
    # Another judge only needs new verdicts, but another candidate is another run.
    if handle is responses.plan.candidate and greeting.model not in before:
        raise InputError(
            f"{responses.plan.folder}: holds replies of {join_truncated(sorted(before))} from "
            f"{join_truncated(list(earlier))}, "
            f"but the endpoint {handle.client.endpoint} serves {greeting.model}. Give --out a new folder."
        )
    responses.keep(call, greeting)
    return greeting
