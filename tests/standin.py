"""A deterministic stand-in for model servers, on loopback, with the standard library only.

It speaks the OpenAI, Azure OpenAI and Anthropic wire formats. Its replies depend only on
the seed, the model name and the prompt, so two harnesses that send the same prompts get
the same answers and must report the same scores. It knows no medicine.

Models:
  candidate*  a letter for a multiple-choice prompt, else a plan that ends in "[case XXXXXXXX]"
  judge*      a verdict that depends on that case tag alone, whatever the rubric says;
              some verdicts are wrapped, damaged or missing, as real judges' are
  thinker     the letter of `candidate`, after a <think> block
  chatty      the letter of `candidate`, inside a sentence
  reasoner    the letter of `candidate`, under OpenAI's rules for reasoning models

The first line printed is the base URL. GET /stats returns request counters.
"""

import argparse
import asyncio
import hashlib
import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

CASE_TAG = re.compile(r"\[case ([0-9a-f]{8})\]")
AXES = ("accuracy", "completeness", "clarity")
FAULTS = ("429", "500", "503", "html", "error-in-200", "drop", "cut")
THINKING_TOKENS = 200


def rng_for(*parts: object) -> random.Random:
    return random.Random(hashlib.sha256(repr(parts).encode()).digest())


def pick_letter(rng: random.Random, prompt: str) -> str:
    return rng.choice("ABC" if "\nC. " in prompt else "AB")


def write_plan(rng: random.Random, prompt: str) -> str:
    if rng.random() < 0.03:
        return rng.choice(["", " \n"])
    words = prompt.split()
    starts = (rng.randrange(len(words)) for _ in range(rng.randint(3, 14)))
    steps = (f"{n}. {' '.join(words[i : i + 18])}" for n, i in enumerate(starts, 1))
    return "Plan:\n" + "\n".join(steps) + f"\n[case {rng.getrandbits(32):08x}]"


def write_verdict(seed: int, model: str, prompt: str) -> str:
    tag = CASE_TAG.search(prompt)
    if not tag:
        return "I see no response to grade."
    case, rng = rng_for(seed, tag[1]), rng_for(seed, model, tag[1])
    quality, all_judges_fail = case.uniform(1.5, 5), case.random() < 0.02
    scores = {axis: min(5, max(1, round(rng.gauss(quality, 0.6)))) for axis in AXES}
    verdict: dict[str, Any] = {a: {"score": s, "explanation": f"Rated {s}."} for a, s in scores.items()}
    form = rng.choices(
        ["plain", "fenced", "prose", "unclosed", "quoted", "no-json", "no-axis"], [70, 10, 6, 4, 4, 3, 3]
    )[0]
    if all_judges_fail or form == "no-json":
        return "I am unable to grade this response."
    if form == "quoted":
        verdict = {a: {**v, "score": str(v["score"])} for a, v in verdict.items()}
    if form == "no-axis":
        del verdict["clarity"]
    text = json.dumps(verdict, indent=2)
    wrapped = {"fenced": f"```json\n{text}\n```", "prose": f"My grades:\n{text}\nThanks.", "unclosed": text[:-1]}
    return wrapped.get(form, text)


def answer(seed: int, model: str, prompt: str, budget: int) -> tuple[str, bool]:
    """Return the reply, and whether the token budget cut it short."""
    if model.startswith("judge"):
        return write_verdict(seed, model, prompt), False
    rng = rng_for(seed, model if model.startswith("candidate") else "candidate", prompt)
    if "\nA. " not in prompt or "\nB. " not in prompt or "treatment plan" in prompt[:120]:
        return write_plan(rng, prompt), False
    letter = pick_letter(rng, prompt)
    if model == "reasoner":
        return (letter, False) if budget > THINKING_TOKENS else ("", True)
    if model == "thinker":
        thought = f"<think>\nA or B? Not C. Perhaps A, perhaps B.\n</think>\n\n{letter}"
        return (thought, False) if budget > THINKING_TOKENS else ("<think>", True)
    if model == "chatty":
        return (f"A review of the note shows that the answer is **{letter}**.", False) if budget > 16 else ("A", True)
    return rng.choices([letter, f" {letter}", letter.lower(), "The", ""], [80, 8, 4, 5, 3])[0], False


@dataclass
class Reply:
    status: int
    body: Any
    headers: dict[str, str] = field(default_factory=dict)
    broken: str = ""


def error(status: int, code: str, message: str, param: str | None = None, **headers: str) -> Reply:
    body = {"error": {"message": message, "type": code, "param": param, "code": code}}
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Server:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.dice = random.Random(options.seed)
        self.stats: Counter[str] = Counter()
        self.answered: set[bytes] = set()
        self.in_flight = 0
        self.first = self.last = 0.0

    def refusal(self, model: str, prompt: str, request: dict[str, Any], headers: dict[str, str]) -> Reply | None:
        """Errors that a retry of the same request does not cure."""
        o = self.options
        sent = (
            headers.get("authorization", "").removeprefix("Bearer "),
            headers.get("api-key"),
            headers.get("x-api-key"),
        )
        if o.api_key and o.api_key not in sent:
            return error(401, "invalid_api_key", "Incorrect API key provided.")
        if not model.startswith(("candidate", "judge", "thinker", "chatty", "reasoner")):
            return error(404, "model_not_found", f"The model `{model}` does not exist.")
        if model in o.down:
            return error(503, "server_error", "The service is unavailable.")
        if o.quota and self.stats["answered"] >= o.quota:
            return error(429, "insufficient_quota", "You exceeded your current quota.")
        if o.context_chars and len(prompt) > o.context_chars:
            return error(400, "context_length_exceeded", "The maximum context length was exceeded.", "messages")
        if o.filter and o.filter in prompt:
            return error(400, "content_filter", "The prompt triggered the content management policy.", "prompt")
        if model == "reasoner" and "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return error(400, "unsupported_parameter", message, "max_tokens")
        if model == "reasoner" and request.get("temperature", 1) != 1:
            return error(400, "unsupported_value", "Only the default (1) 'temperature' is supported.", "temperature")
        return None

    def fault(self) -> Reply | None:
        """Errors that pass."""
        if self.options.max_in_flight and self.in_flight >= self.options.max_in_flight:
            return error(429, "rate_limit_exceeded", "Too many requests at once.", retry_after="1")
        if self.dice.random() >= self.options.faults:
            return None
        kind = self.dice.choice(FAULTS)
        if kind == "429":
            return error(429, "rate_limit_exceeded", "Rate limit reached.", retry_after="1", retry_after_ms="200")
        if kind == "html":
            return Reply(502, "<html><body>Bad Gateway</body></html>")
        if kind == "error-in-200":
            return Reply(200, {"error": {"code": 502, "message": "The upstream provider failed."}})
        if kind in ("drop", "cut"):
            return Reply(200, {"choices": []}, broken=kind)
        return error(int(kind), "server_error", "The server had an error.")

    async def complete(self, path: str, headers: dict[str, str], request: dict[str, Any]) -> Reply:
        deployment = re.search(r"/deployments/([^/]+)/", path)
        model = deployment[1] if deployment else request["model"]
        prompt = "\n".join(text_of(message["content"]) for message in request["messages"])
        self.stats["requests"] += 1
        self.first = self.first or time.time()
        failure = self.refusal(model, prompt, request, headers) or self.fault()
        if failure:
            self.stats["failed"] += 1
            return failure
        self.in_flight += 1
        self.stats["peak_in_flight"] = max(self.stats["peak_in_flight"], self.in_flight)
        spread = rng_for(model, prompt).uniform(-1, 1) * self.options.jitter
        await asyncio.sleep(self.options.latency * (1 + spread))
        self.in_flight -= 1
        key = hashlib.sha256(f"{model}\0{prompt}".encode()).digest()
        self.stats.update({"answered": 1, f"answered:{model}": 1, "repeated": int(key in self.answered)})
        if not model.startswith("judge") or all(
            f'"{axis}"' in answer(self.options.seed, model, prompt, 1)[0] for axis in AXES
        ):
            self.answered.add(key)  # an invalid verdict is rightly asked for again
        self.last = time.time()
        budget = request.get("max_completion_tokens") or request.get("max_tokens") or 1 << 20
        text, cut = answer(self.options.seed, model, prompt, budget)
        used_in, used_out = len(prompt) // 4, len(text) // 4 + 1
        body: dict[str, Any] = {"id": key.hex()[:24], "model": model}
        if path.endswith("/messages"):
            body |= {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
            body["stop_reason"] = "max_tokens" if cut else "end_turn"
            body["usage"] = {"input_tokens": used_in, "output_tokens": used_out}
        else:
            choice = {"index": 0, "message": {"role": "assistant", "content": text}}
            body |= {"object": "chat.completion", "created": int(self.last)}
            body["choices"] = [choice | {"finish_reason": "length" if cut else "stop"}]
            body["usage"] = {
                "prompt_tokens": used_in,
                "completion_tokens": used_out,
                "total_tokens": used_in + used_out,
            }
        return Reply(200, body)

    async def route(self, path: str, headers: dict[str, str], payload: bytes) -> Reply:
        if path == "/stats":
            return Reply(200, {"requests": 0, "answered": 0, **self.stats, "first": self.first, "last": self.last})
        if path.endswith("/models"):
            return Reply(200, {"object": "list", "data": [{"id": "candidate", "object": "model"}]})
        if not path.endswith(("/chat/completions", "/messages")):
            return error(404, "not_found", f"No route {path}.")
        try:
            return await self.complete(path, headers, json.loads(payload))
        except (ValueError, KeyError, TypeError) as problem:
            return error(400, "invalid_request_error", f"Malformed request: {problem!r}")

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                payload = await reader.readexactly(int(headers.get("content-length", 0)))
                reply = await self.route(first_line.split()[1].partition("?")[0], headers, payload)
                if reply.broken == "drop":
                    return
                is_html = isinstance(reply.body, str)
                body = (reply.body if is_html else json.dumps(reply.body)).encode()
                fields = {"content-type": "text/html" if is_html else "application/json", "content-length": len(body)}
                head = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
                head += "".join(f"{name}: {value}\r\n" for name, value in (fields | reply.headers).items())
                writer.write(f"{head}\r\n".encode() + (body[:5] if reply.broken else body))
                await writer.drain()
                if reply.broken:
                    return
        except (asyncio.IncompleteReadError, ConnectionError):
            return
        finally:
            writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=0, help="0 picks a free one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds for each reply")
    parser.add_argument("--jitter", type=float, default=0.0, help="spread of the latency, 0 to 1")
    parser.add_argument("--faults", type=float, default=0.0, help=f"share of requests that fail as one of {FAULTS}")
    parser.add_argument("--max-in-flight", type=int, default=0, help="answer 429 above this many requests at once")
    parser.add_argument("--quota", type=int, default=0, help="answer insufficient_quota after this many replies")
    parser.add_argument("--down", action="append", default=[], metavar="MODEL", help="always answer 503 for it")
    parser.add_argument("--context-chars", type=int, default=0, help="refuse longer prompts")
    parser.add_argument("--filter", metavar="WORD", help="refuse prompts that hold it, as Azure's content filter does")
    parser.add_argument("--api-key", help="require this key")
    parser.add_argument("--lifetime", type=float, default=3600, help="exit after this many seconds")
    options = parser.parse_args()
    listener = await asyncio.start_server(Server(options).converse, "127.0.0.1", options.port, backlog=2048)
    print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.sleep(options.lifetime)


if __name__ == "__main__":
    asyncio.run(main())
