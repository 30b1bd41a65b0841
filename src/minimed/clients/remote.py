"""What every HTTP provider shares: one attempt, and what its outcome means."""

import json
import re
import time
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from minimed.clients.client import ModelClient
from minimed.clients.endpoints import Address, ReplyTooLarge, Transport
from minimed.clients.failures import Failure, Fault
from minimed.files.text import parse_json
from minimed.types import Completion, Request

# Servers agree on little but the words that they use.
QUOTA = re.compile(r"insufficient_quota|credit balance|billing_(hard_limit|not_active|error)|budget.{0,12}exceeded")
BLOCKED = re.compile(r"content.?(filter|policy|management policy)|responsibleaipolicy|invalid_prompt")
TOO_LONG = re.compile(
    r"context.?(length|size|window|limit)|(prompt|input) is too long|maximum model length|string_above_max_length"
    r"|input token count.{0,40}exceeds|request_too_large"
)
STARVED = re.compile(r"max_tokens or model output limit was reached")
NO_MODEL = re.compile(r"model_not_found|deploymentnotfound|model_decommissioned|invalid model|not a valid model")
BAD_KEY = re.compile(r"invalid_api_key|api key not valid|authentication_error")
REFUSED = re.compile(r"unsupported|not supported|does not support|deprecated|only the default|not (allowed|permitted)")


@dataclass(frozen=True)
class Connection:
    address: Address
    key: str = field(repr=False)
    key_variable: str
    proxy: str | None = field(repr=False)
    timeout: float
    private: bool


class RemoteClient(ModelClient):
    """A provider adds `messages`, `post` and `read`."""

    cacheable = True

    def __init__(self, name: str, connection: Connection) -> None:
        self.name, self.connection, self.endpoint = name, connection, connection.address.url
        self.refused: tuple[str, ...] = ()
        transport = Transport(self.endpoint, connection.proxy, connection.timeout)
        self.http = httpx.Client(transport=transport, trust_env=False, follow_redirects=False)

    @abstractmethod
    def messages(self, request: Request) -> dict[str, Any]:
        """The part of the body that holds the prompts."""

    @abstractmethod
    def post(self, body: dict[str, Any]) -> httpx.Response: ...

    @abstractmethod
    def read(self, reply: Any) -> Completion: ...

    def close(self) -> None:
        self.http.close()

    def complete(self, request: Request) -> Completion:
        refused = self.refused
        body: dict[str, Any] = {"model": self.name.partition("/")[2], **self.messages(request)}
        # max_tokens comes first because Ollama ignores its successor.
        body["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = request.max_tokens
        if "temperature" not in refused:
            body["temperature"] = 0
        body |= request.parameters
        try:
            response = self.post(body)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None
        try:
            reply = parse_json(response.content)
        except ValueError:
            reply = None
        if not response.is_success or (isinstance(reply, dict) and reply.get("error")):
            return replace(self._refusal(response, reply, body), adapted=refused)
        try:
            return replace(self.read(reply), adapted=refused)
        except (LookupError, TypeError, AttributeError):
            raise Failure(Fault.PASSING, f"HTTP {response.status_code} with no completion in it") from None

    def _unreachable(self, error: httpx.HTTPError) -> Failure:
        if isinstance(error, ReplyTooLarge):
            return Failure(Fault.REJECTED, str(error))
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return Failure(Fault.BUSY, f"no reply within {self.connection.timeout:g} s (see --timeout)")
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return Failure(Fault.SETUP, f"the certificate of {self.endpoint} is not trusted. Set SSL_CERT_FILE")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return Failure(Fault.PASSING, f"cannot connect to {self.endpoint}")
        return Failure(Fault.PASSING, "the connection broke")

    def _refusal(self, response: httpx.Response, reply: Any, sent: dict[str, Any]) -> Completion:
        """The refusals that are an instance's result; the others are raised."""
        reply = reply[0] if isinstance(reply, list) and reply else reply
        error = (reply.get("error") or reply) if isinstance(reply, dict) else {}
        error = error if isinstance(error, dict) else {"message": error}
        status = response.status_code
        if response.is_success:  # a gateway passing on the error of the server behind it
            status = error["code"] if isinstance(error.get("code"), int) else 200
        message = str(error.get("message") or error.get("detail") or "")
        # Some servers echo the prompt, whose words must not pass for the server's.
        prompt = sent["messages"][-1]["content"]
        for echo in (prompt, repr(prompt)[1:-1], json.dumps(prompt)[1:-1]):
            message = message.replace(echo, "…")
        said = f"{error.get('code')} {error.get('type')} {message[:600]}".lower()
        cause = f"HTTP {response.status_code}{self._detail(message)}"
        if status == 402 or QUOTA.search(said):
            raise Failure(Fault.QUOTA, f"the quota is spent ({cause}). Add credit")
        if status == 429:
            raise Failure(Fault.BUSY, f"rate limited ({cause})", _retry_after(response))
        if status != 401 and BLOCKED.search(said):
            return Completion("", "blocked")
        if status == 413 or (
            status not in (401, 403, 404) and TOO_LONG.search(said) and "less than or equal" not in said
        ):
            return Completion("", "too_long")
        if STARVED.search(said):
            return Completion("", cut=True)
        if status in (401, 403) or BAD_KEY.search(said):
            variable = self.connection.key_variable
            problem = "refused the key" if self.connection.key else "needs a key"
            raise Failure(Fault.SETUP, f"{self.endpoint} {problem} (HTTP {status}). Check {variable}")
        if status in (404, 405, 410) or NO_MODEL.search(said):
            advice = "Check the name, which may be retired, and the base URL, which usually ends in /v1"
            raise Failure(Fault.SETUP, f"{self.endpoint} has no such model ({cause}). {advice}")
        if 300 <= status < 400:
            raise Failure(Fault.SETUP, f"{self.endpoint} redirects, which is never followed. Give the final URL")
        if status < 300 or status >= 500 or status in (408, 409, 425):
            raise Failure(Fault.PASSING, cause, _retry_after(response))
        for parameter in ("max_tokens", "temperature"):
            named = parameter in said or error.get("param") == parameter
            if parameter in sent and named and (REFUSED.search(said) or parameter == "temperature"):
                self.refused = tuple(sorted({*self.refused, parameter}))
                raise Failure(Fault.ADAPTED, f"refused {parameter}")
        raise Failure(Fault.REJECTED, cause)

    def _detail(self, message: str) -> str:
        if self.connection.private or not message:
            return ""
        for secret in filter(None, (self.connection.key, *self.connection.address.secrets)):
            message = message.replace(secret, "…")
        message = " ".join(message.split())
        # A long message is likely to be an echo of the request.
        return f": {message.rstrip('.')}" if len(message) <= 200 and message.isprintable() else ""


def encode(body: dict[str, Any]) -> bytes:
    return json.dumps(body).encode()


def whole_number(value: object) -> int | None:
    return value if type(value) is int else None


def _retry_after(response: httpx.Response) -> float:
    milliseconds, asked = response.headers.get("retry-after-ms", ""), response.headers.get("retry-after", "")
    for value, unit in ((milliseconds, 1000), (asked, 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value):
            return float(value) / unit
    try:
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
