"""A server that has come back at another endpoint."""

import logging
from collections import defaultdict
from collections.abc import Callable

from minimed.errors import InputError, join_truncated
from minimed.runs.replies import ResponseStore
from minimed.runs.roles import ModelCall, ModelHandle
from minimed.types import Completion, Request

log = logging.getLogger("minimed")

GREETING = Request("Reply with the word OK.", 512)


def follow_moved_servers(replies: ResponseStore, ask: Callable[[ModelCall], Completion] | None) -> None:
    """Accept replies stored under another endpoint, if the new one names the same model.

    Without `ask`, as in a dry run, assume that it will.
    """
    for role in replies.plan.roles:
        here, earlier = role.client.endpoint, _served(replies, role)
        named_here = earlier.pop(here, None)
        if not earlier:
            continue
        is_news = named_here is None
        if named_here is None and ask:
            named_here = {_greet(replies, role, earlier, ask).model}
        same = [endpoint for endpoint, names in earlier.items() if named_here is None or names & named_here]
        if same and is_news:
            log.warning("%s has moved from %s to the endpoint %s. Going on.", role.name, same[-1], here)
        for endpoint in same:
            replies.move(role.name, endpoint, here)


def _served(replies: ResponseStore, role: ModelHandle) -> dict[str, set[str]]:
    """The models that this role's stored replies name, by endpoint."""
    served: defaultdict[str, set[str]] = defaultdict(set)
    for key, completion in (replies.inherited | replies.journal).items():
        if key.name == role.name and completion.status in ("ok", "empty"):
            served[key.endpoint].add(completion.model)
    return dict(served)


def _greet(
    replies: ResponseStore, role: ModelHandle, earlier: dict[str, set[str]], ask: Callable[[ModelCall], Completion]
) -> Completion:
    job = ModelCall(role, GREETING, private=True)
    greeting, before = ask(job), set().union(*earlier.values())
    # Another judge only needs new verdicts, but another candidate is another run.
    if role is replies.plan.candidate and greeting.model not in before:
        raise InputError(
            f"{replies.plan.folder}: holds replies of {join_truncated(sorted(before))} from "
            f"{join_truncated(list(earlier))}, "
            f"but the endpoint {role.client.endpoint} serves {greeting.model}. Give --out a new folder."
        )
    replies.keep(job, greeting)
    return greeting
