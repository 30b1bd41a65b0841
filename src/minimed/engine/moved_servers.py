"""Reuse stored responses when a model's server has come back at another URL, such as on another port."""

import logging
from collections import defaultdict
from collections.abc import Callable

from minimed.engine.responses import ResponseStore
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.models.handles import ModelCall, ModelHandle
from minimed.types import Completion, Request

log = logging.getLogger("minimed")

PROBE = Request("Reply with the word OK.", 512)  # sent only to learn which model a server names

SendCall = Callable[[ModelCall], Completion]


def reuse_after_url_change(responses: ResponseStore, send: SendCall | None) -> None:
    """Accept responses that are stored under another endpoint, if the new one names the same model.

    Without `send`, as in a dry run, assume that it will.
    """
    for handle in responses.plan.models_to_call:
        endpoint, earlier = handle.client.endpoint, _list_served_models(responses, handle)
        is_new_endpoint = endpoint not in earlier
        served_now = earlier.pop(endpoint, set())
        if not earlier:
            continue
        if is_new_endpoint:
            served_now = {_probe(responses, handle, earlier, send)} if send else set().union(*earlier.values())
        matching = [old for old, served in earlier.items() if served & served_now]
        if matching and is_new_endpoint:
            log.warning("%s has moved from %s to the endpoint %s. Going on.", handle.name, matching[-1], endpoint)
        for old in matching:
            responses.copy_to_endpoint(handle.name, old, endpoint)


def _list_served_models(responses: ResponseStore, handle: ModelHandle) -> dict[str, set[str]]:
    """Return the model names that the server reported in this model's stored responses, by endpoint."""
    served: defaultdict[str, set[str]] = defaultdict(set)
    for key, completion in (responses.from_other_folders | responses.journal).items():
        if key.name == handle.name and completion.status in ("ok", "empty"):
            served[key.endpoint].add(completion.model)
    return dict(served)


def _probe(responses: ResponseStore, handle: ModelHandle, earlier: dict[str, set[str]], send: SendCall) -> str:
    """Ask the new endpoint which model it serves. Raise InputError if the candidate is now another model."""
    call = ModelCall(handle, PROBE, private=True)
    completion, served_before = send(call), set().union(*earlier.values())
    # If a judge's model has changed, it can grade again. If the candidate's has, the responses belong to another run.
    if handle is responses.plan.candidate and completion.model not in served_before:
        raise InputError(
            f"{responses.plan.folder}: holds responses of {join_truncated(sorted(served_before))} from "
            f"{join_truncated(list(earlier))}, but the endpoint {handle.client.endpoint} serves {completion.model}. "
            "Give --out a new folder."
        )
    responses.save(call, completion)
    return completion.model
