"""The parameters that apply to a model in this process."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.local.weights import LocalModel
from minimed.types import Request

TEMPLATE_VARIABLES = ("enable_thinking", "reasoning_effort")
TAKEN = ("temperature", "seed", *TEMPLATE_VARIABLES, "chat_template_kwargs")


@dataclass(frozen=True)
class GenerationConfig:
    temperature: float
    seed: int
    variables: Mapping[str, Any]  # for the chat template

    @classmethod
    def from_request(cls, request: Request) -> "GenerationConfig":
        given = request.parameters
        if others := sorted(set(given) - set(TAKEN)):
            raise InputError(f"it takes no parameter named {others[0]}, only {join_words(TAKEN)}.")
        seed, nested = given.get("seed", 0), given.get("chat_template_kwargs", {})
        if type(seed) is not int or not isinstance(nested, dict):
            raise InputError("seed must be a whole number, and chat_template_kwargs a JSON object.")
        variables = nested | {name: given[name] for name in TEMPLATE_VARIABLES if name in given}
        if not isinstance(variables.get("enable_thinking", False), bool):
            raise InputError("enable_thinking must be true or false.")
        return cls(given.get("temperature", 0), seed, variables)

    def render_checked(self, weights: LocalModel, request: Request) -> str:
        """The request as the model reads it. A chat template ignores what it does not know, without a word."""
        from jinja2 import TemplateError

        words = set(re.findall(r"\w+", str(weights.tokenizer.chat_template or "")))
        if ignored := sorted(set(self.variables) - words):
            raise InputError(f"its chat template has no {ignored[0]}. Leave that parameter out.")
        try:
            text = weights.render(request.messages, self.variables)
        except (TemplateError, TypeError):
            raise InputError("its chat template refuses this system prompt or parameter. Leave it out.") from None
        if request.system.strip() not in text:
            raise InputError("its chat template drops a system prompt. Put the text in the scenario's prompt.")
        return text
