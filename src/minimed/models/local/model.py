"""Hold a transformers model and its tokenizer in memory, and check the request parameters that apply to it."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from inspect import signature
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.models.local.devices import COMPUTE_LOCK, free_memory, load_model
from minimed.types import Request

# The context length of a model that declares none, such as T5. T5 has no hard limit, but its attention's memory grows
# with the square of the length.
DEFAULT_CONTEXT = 4096
TEMPLATE_DATE = datetime(2025, 1, 1)  # what a chat template takes for today
TODAY_IN_TEMPLATE = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")  # its second group is the format
TEST_PROMPT = "Does the patient have a fever?"
MAX_SHORT_TOKEN_CHARS = 4  # enough for an option's letter with a space or punctuation around it
# The generation settings that an encoder-decoder model needs to start its response.
SEQ2SEQ_TOKENS = ("decoder_start_token_id", "bos_token_id", "forced_bos_token_id")

# Held for as long as a model is in use, so that no other thread replaces it. COMPUTE_LOCK covers just one computation.
MODEL_LOCK = threading.RLock()


class LocalModel:
    """A loaded model with its tokenizer. Get one with `load`."""

    _loaded: ClassVar[dict[Path, "LocalModel"]] = {}

    @classmethod
    @contextmanager
    def load(cls, folder: Path, name: str) -> Iterator["LocalModel"]:
        """Yield the model in this folder, loading it if need be, and hold MODEL_LOCK while it is in use.

        Any other model is unloaded first, so a jury needs only as much memory as its largest judge.
        """
        with MODEL_LOCK:
            if folder not in cls._loaded:
                with COMPUTE_LOCK:
                    cls.unload()
                    cls._loaded[folder] = cls(folder, name)
            yield cls._loaded[folder]

    @classmethod
    def unload(cls) -> None:
        """Free the loaded model's memory, unless another thread is using it."""
        if cls._loaded and MODEL_LOCK.acquire(blocking=False):
            try:
                cls._loaded.clear()
                free_memory()
            finally:
                MODEL_LOCK.release()

    def __init__(self, folder: Path, name: str) -> None:
        import torch

        try:
            stored_config = dict(json.loads((folder / "config.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            raise InputError(f"{name} has no readable config.json, so it is not a transformers model.") from None
        self.seq2seq = bool(stored_config.get("is_encoder_decoder"))
        # Half precision is slow on most CPUs, and T5 overflows in it.
        dtype = "auto" if torch.cuda.is_available() and not self.seq2seq else torch.float32
        self.tokenizer, self.model = load_model(folder, name, _choose_auto_class(stored_config), dtype=dtype)
        template = self.tokenizer.get_chat_template() if self.tokenizer.chat_template else None
        self.tokenizer.chat_template = _fix_date(template or _read_processor_template(folder, name)) or None
        self.takes_parts = bool(self.tokenizer.chat_template) and _needs_parts(self.tokenizer, name)
        self.context = _find_context_length(self.model.config.get_text_config())
        # What completions record. A float32 model from a folder has nothing to add to the user's name for it.
        self.name = f"{name}@{folder.name[:8]}" if folder.parent.name == "snapshots" else ""
        if self.model.dtype != torch.float32:  # precision changes responses, so results must record it
            self.name = f"{self.name or name}+{str(self.model.dtype).removeprefix('torch.')}"
        self.special_tokens = {
            id: token.content for id, token in self.tokenizer.added_tokens_decoder.items() if token.special
        }
        eos = self.model.generation_config.eos_token_id
        declared = eos if isinstance(eos, list) else [eos]
        self.end_tokens = {
            end for end in (*declared, self.tokenizer.eos_token_id, self._find_end_of_turn_token()) if end is not None
        }
        # Discard the sampling settings, penalties and banned tokens of generation_config.json, so they never apply.
        config = self.model.generation_config
        needed = SEQ2SEQ_TOKENS if self.seq2seq else ()
        self.model.generation_config = type(config)(**{name: getattr(config, name) for name in needed})

    def _find_end_of_turn_token(self) -> int | None:
        """Return the token that the chat template writes after a response, if any. A model's config may omit it."""
        from jinja2 import TemplateError

        if not self.tokenizer.chat_template:
            return None
        chat = [{"role": "user", "content": "Question"}, {"role": "assistant", "content": "REPLY"}]
        try:
            _, placeholder, after = _apply_template(self.tokenizer, chat, self.takes_parts).rpartition("REPLY")
        except TemplateError:
            return None
        added = self.tokenizer.get_added_vocab()
        candidates = [token for token in added if placeholder and token.strip() and after.lstrip().startswith(token)]
        return int(added[max(candidates, key=len)]) if candidates else None

    @cached_property
    def cache_name(self) -> str:
        """The name of the cache among the model's arguments and outputs. It depends on transformers' release."""
        return "cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"

    @cached_property
    def has_plain_cache(self) -> bool:
        """Whether the model's cache holds nothing but attention's keys and values.

        Only then can several tokens be fed after it. Recurrent layers, as in Mamba and hybrid models, keep a state that
        transformers may advance by just one token at a time, and they then give wrong logits without any error.
        """
        import torch
        from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

        if getattr(self.model, "_is_stateful", False):
            return False
        with torch.inference_mode():
            output = self.model.base_model(torch.tensor([[0]], device=self.model.device), use_cache=True)
        cache, plain_layers = output.get(self.cache_name), (DynamicLayer, DynamicSlidingWindowLayer)
        return (
            cache is not None and type(cache) is DynamicCache and all(type(one) in plain_layers for one in cache.layers)
        )

    def render(self, messages: Sequence[dict[str, str]], variables: Mapping[str, Any] = MappingProxyType({})) -> str:
        """Return the prompt's text, by applying the chat template with these variables.

        Without a chat template, the messages are joined by blank lines.
        """
        if not self.tokenizer.chat_template:
            return "\n\n".join(message["content"] for message in messages)
        return _apply_template(self.tokenizer, messages, self.takes_parts, add_generation_prompt=True, **variables)

    def encode(self, text: str, is_fragment: bool = False) -> list[int]:
        """Return the text's token ids. A fragment of a prompt gets no special tokens."""
        # A chat template writes the special tokens itself.
        return list(self.tokenizer.encode(text, add_special_tokens=not (is_fragment or self.tokenizer.chat_template)))

    def find_tokens(self, match: Callable[[str], str]) -> dict[int, str]:
        """Call `match` on the text of each short token in the vocabulary. Return its non-empty results by token id."""
        short = [token for text, token in self.tokenizer.get_vocab().items() if len(text) <= MAX_SHORT_TOKEN_CHARS]
        texts = self.tokenizer.batch_decode([[token] for token in short])
        return {token: matched for token, text in sorted(zip(short, texts, strict=True)) if (matched := match(text))}

    def fits(self, prompt: Sequence[int], max_tokens: int) -> bool:
        """Return whether the prompt and its response fit in the context. An encoder-decoder counts just the prompt."""
        return bool(len(prompt) + (0 if self.seq2seq else max_tokens) <= self.context)

    def decode(self, tokens: Sequence[int], keep: Callable[[str], bool]) -> str:
        """Return the tokens' text. A special token is left out unless `keep` returns True for its text."""
        kept = [token for token in tokens if token not in self.special_tokens or keep(self.special_tokens[token])]
        return str(self.tokenizer.decode(kept, skip_special_tokens=False))


def _choose_auto_class(config: Mapping[str, Any]) -> str:
    """Return the name of the transformers class that loads a model with this config.json for writing text."""
    from transformers.models.auto import modeling_auto

    model_type = config.get("model_type")
    if config.get("is_encoder_decoder"):
        return "AutoModelForSeq2SeqLM"
    # Some models that also read images, such as Mistral 3, have no class for text alone.
    is_multimodal = model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    if is_multimodal and model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    return "AutoModelForCausalLM"


def _apply_template(tokenizer: Any, messages: Sequence[dict[str, str]], as_parts: bool, /, **variables: Any) -> str:
    """Return the chat's text. With `as_parts`, the template gets each message's content as a list of one part."""
    parts = [{"role": one["role"], "content": [{"type": "text", "text": one["content"]}]} for one in messages]
    return str(tokenizer.apply_chat_template(parts if as_parts else messages, tokenize=False, **variables))


def _needs_parts(tokenizer: Any, name: str) -> bool:
    """Return whether the chat template keeps a prompt only as a list of parts. Raise InputError if it never does."""
    from jinja2 import TemplateError

    for as_parts in (False, True):
        for system in ("", "Be brief."):  # a template may refuse a chat that has no system prompt
            messages = Request(TEST_PROMPT, 1, system=system).messages
            with suppress(TemplateError, TypeError):
                if TEST_PROMPT in _apply_template(tokenizer, messages, as_parts, add_generation_prompt=True):
                    return as_parts
                break
    raise InputError(
        f"{name} has a chat template that drops or refuses the prompt, so the model would never see a note. "
        "Correct the template in a copy of the model's folder, or use another model."
    )


def _read_processor_template(folder: Path, name: str) -> str:
    """Return the chat template in chat_template.json, or "" if there is none. A tokenizer does not read that file."""
    try:
        return str(json.loads((folder / "chat_template.json").read_bytes())["chat_template"])
    except FileNotFoundError:
        return ""
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{name} has a damaged chat_template.json. Download it again.") from None


def _fix_date(template: str) -> str:
    """Return a chat template that writes TEMPLATE_DATE in place of today's date, so that a run can be repeated."""
    return TODAY_IN_TEMPLATE.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)


def _find_context_length(config: Any) -> int:
    """Return the most tokens that a model can read. YaRN stretches the original context by its factor."""
    declared = getattr(config, "max_position_embeddings", None) or DEFAULT_CONTEXT
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") != "yarn":
        return declared
    return max(declared, int(rope.get("original_max_position_embeddings", declared) * (rope.get("factor") or 1)))


# Request parameters that are passed to the chat template.
TEMPLATE_VARIABLES = ("enable_thinking", "reasoning_effort")
SUPPORTED_PARAMETERS = ("temperature", "seed", *TEMPLATE_VARIABLES, "chat_template_kwargs")


@dataclass(frozen=True)
class GenerationConfig:
    """The request parameters that a local model supports. This is not the transformers class of the same name."""

    temperature: float
    seed: int
    variables: Mapping[str, Any]  # for the chat template

    @classmethod
    def from_request(cls, request: Request) -> "GenerationConfig":
        """Return a request's parameters as a config. Raise InputError for an unsupported name or a wrong type."""
        parameters = request.parameters
        if unsupported := sorted(set(parameters) - set(SUPPORTED_PARAMETERS)):
            raise InputError(f"it takes no parameter named {unsupported[0]}, only {join_words(SUPPORTED_PARAMETERS)}.")
        seed, nested = parameters.get("seed", 0), parameters.get("chat_template_kwargs", {})
        if type(seed) is not int or not isinstance(nested, dict):
            raise InputError("seed must be a whole number, and chat_template_kwargs a JSON object.")
        variables = nested | {name: parameters[name] for name in TEMPLATE_VARIABLES if name in parameters}
        if not isinstance(variables.get("enable_thinking", False), bool):
            raise InputError("enable_thinking must be true or false.")
        return cls(parameters.get("temperature", 0), seed, variables)

    def render_checked(self, local_model: LocalModel, request: Request) -> str:
        """Return the prompt's text. Raise InputError if the chat template cannot use a variable or the system prompt.

        The check is needed because a chat template silently ignores what it does not know.
        """
        from jinja2 import TemplateError

        words = set(re.findall(r"\w+", str(local_model.tokenizer.chat_template or "")))
        if ignored := sorted(set(self.variables) - words):
            raise InputError(f"its chat template has no {ignored[0]}. Leave that parameter out.")
        try:
            text = local_model.render(request.messages, self.variables)
        except (TemplateError, TypeError):
            raise InputError("its chat template refuses this system prompt or parameter. Leave it out.") from None
        if request.system.strip() not in text:
            raise InputError("its chat template drops a system prompt. Put the text in the scenario's prompt.")
        return text
