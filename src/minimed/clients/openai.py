"""OpenAI, Azure OpenAI and every server that speaks their chat format."""

import os
from dataclasses import replace
from typing import Any, cast

import httpx
import openai

from minimed.clients.remote import Connection, RemoteClient, encode, whole_number
from minimed.types import Completion, Request


class OpenAIClient(RemoteClient):
    def __init__(self, name: str, connection: Connection) -> None:
        address = connection.address
        address = replace(address, url=address.url.removesuffix("/chat/completions"))
        super().__init__(name, replace(connection, address=address))
        self.sdk = openai.OpenAI(
            api_key=connection.key or "none",
            base_url=self.endpoint,
            max_retries=0,
            default_query=address.query or None,
            http_client=cast(Any, self.http),
        )
        self.headers = {"Content-Type": "application/json", **self.credentials(), **address.headers}

    def credentials(self) -> dict[str, Any]:
        return {} if self.connection.key else {"Authorization": openai.omit}

    def messages(self, request: Request) -> dict[str, Any]:
        return {"messages": request.messages}

    def post(self, body: dict[str, Any]) -> httpx.Response:
        # The SDK's typed layer doubles the cost of a request, and breaks on the odd replies of other servers.
        try:
            options: Any = {"headers": self.headers}
            return self.sdk.post("/chat/completions", cast_to=httpx.Response, content=encode(body), options=options)
        except openai.APIStatusError as error:
            return cast(httpx.Response, error.response)
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx.HTTPError):
                raise error.__cause__ from None
            raise httpx.NetworkError("broken") from None

    def read(self, reply: Any) -> Completion:
        choice = reply["choices"][0]
        ending = choice.get("finish_reason")
        if choice.get("error") or ending in ("error", "abort"):
            raise LookupError
        message = (choice.get("message") or {}) if ending == "content_filter" else choice["message"]
        text = "" if message.get("content") is None else message["content"]
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        blocked = ending == "content_filter" or (message.get("refusal") and not text.strip())
        usage = reply.get("usage") or {}
        return Completion(
            text=text,
            status="blocked" if blocked else "ok",
            thinking=str(message.get("reasoning") or message.get("reasoning_content") or ""),
            cut=ending == "length",
            model=str(reply.get("model") or "")[:200],
            prompt_tokens=whole_number(usage.get("prompt_tokens")),
            output_tokens=whole_number(usage.get("completion_tokens")),
        )


class AzureClient(OpenAIClient):
    """Uses the deployments URL when an API version is given, and /openai/v1 otherwise."""

    def __init__(self, name: str, connection: Connection) -> None:
        url, query = connection.address.url.removesuffix("/chat/completions"), connection.address.query
        version = query.get("api-version") or os.getenv("AZURE_OPENAI_API_VERSION") or os.getenv("OPENAI_API_VERSION")
        if not url.endswith("/v1"):
            # The deployment is always the model's name, even when a pasted URL holds another.
            root, pasted, _ = url.partition("/openai/deployments/")
            style = f"deployments/{name.partition('/')[2]}" if version or pasted else "v1"
            url = f"{root.removesuffix('/openai')}/openai/{style}"
            query = {**query, "api-version": version} if version else query
        super().__init__(name, replace(connection, address=replace(connection.address, url=url, query=query)))

    def credentials(self) -> dict[str, Any]:
        # The SDK would add these from OpenAI's own variables.
        omitted = dict.fromkeys(("Authorization", "OpenAI-Organization", "OpenAI-Project"), openai.omit)
        return {**omitted, "api-key": self.connection.key or openai.omit}
