"""Read why a server ended a response. All providers share one list, because gateways pass on each other's words."""

import re
from typing import Literal

from minimed.clients.api_errors import FailureKind, RequestFailure

# The model ended its turn. Some servers give no reason for that.
FINISHED = (
    "",
    "stop",
    "stop_sequence",
    "end_turn",
    "eos",
    "eos_token",
    "complete",
    "completed",
    "finish",
    "finished",
    "normal",
    "stop_criteria_met",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
)
# A limit ended it. vLLM can also end a response that only repeats itself.
CUT = (
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "token_limit",
    "model_context_window_exceeded",
    "repetition",
)
# A content filter ended it. These are prefixes, since Gemini adds ": REASON".
BLOCKED = (
    "content_filter",
    "refusal",
    "safety",
    "prohibited_content",
    "recitation",
    "blocklist",
    "spii",
    "guardrail",
    "sensitive",
)


def read_stop_reason(reason: object) -> Literal["finished", "cut", "blocked"]:
    """Return how a response ended. For any other reason its text is no answer, so raise a failure that is retried."""
    word = str(reason or "").lower()
    if word in FINISHED:
        return "finished"
    if word in CUT:
        return "cut"
    if word.startswith(BLOCKED):
        return "blocked"
    shown = f"the stop reason {word}" if re.fullmatch(r"[a-z_]{1,40}", word) else "an unknown stop reason"
    raise RequestFailure(FailureKind.TRANSIENT, f"the server gave {shown}, so the response may be unfinished")
