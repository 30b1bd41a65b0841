"""Call Anthropic's Messages API."""

import json
from collections.abc import Container
from typing import Any

import httpx

from minimed.models.remote import RemoteClient, join_text_parts, keep_token_counts, parse_token_count, read_stop_reason
from minimed.types import Completion, Request


class AnthropicClient(RemoteClient):
    """Sends requests to /v1/messages with httpx, without Anthropic's SDK. It gives no logprobs."""

    takes_json_schema = True
    max_unions = 16

    def messages(self, request: Request) -> dict[str, Any]:
        system = "\n\n".join(one["content"] for one in request.messages if one["role"] == "system")
        turns = [one for one in request.messages if one["role"] != "system"]
        return {"messages": turns, **({"system": system} if system else {})}

    def body(self, request: Request, refused: Container[str]) -> dict[str, Any]:
        """Also send any JSON schema. Its field may hold other settings of the user's, such as the effort."""
        body = super().body(request, refused)
        if request.json_schema:
            output_format = {"type": "json_schema", "schema": request.json_schema}
            body["output_config"] = {**body.get("output_config", {}), "format": output_format}
        return body

    def post(self, body: dict[str, Any]) -> httpx.Response:
        address, key = self.connection.address, self.connection.key
        headers = {"content-type": "application/json", "anthropic-version": "2023-06-01", **address.headers}
        url = f"{self.endpoint.removesuffix('/messages').removesuffix('/v1')}/v1/messages"
        if key:
            headers["x-api-key"] = key
        return self.http.post(url, content=json.dumps(body), headers=headers)

    def read(self, reply: Any) -> Completion:
        text = join_text_parts(reply["content"])
        thinking = "".join(block.get("thinking") or "" for block in reply["content"])
        ending = read_stop_reason(reply.get("stop_reason"), has_output=bool(text or thinking))
        usage = reply.get("usage") or {}
        return Completion(
            text=text,
            status="blocked" if ending == "blocked" else "ok",
            thinking=thinking,
            cut=ending == "cut",
            model=str(reply.get("model") or "")[:200],
            prompt_tokens=_count_input_tokens(usage),
            output_tokens=parse_token_count(usage.get("output_tokens")),
            usage=keep_token_counts(usage),
            service_tier=str(usage.get("service_tier") or "")[:40],
        )


def _count_input_tokens(usage: dict[str, Any]) -> int | None:
    """Return the number of tokens in the whole prompt. Anthropic counts those in its prompt cache apart."""
    uncached = parse_token_count(usage.get("input_tokens"))
    cached = (parse_token_count(usage.get(f"cache_{kind}_input_tokens")) or 0 for kind in ("creation", "read"))
    return None if uncached is None else uncached + sum(cached)
