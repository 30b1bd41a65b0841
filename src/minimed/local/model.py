"""Hold a transformers model and its tokenizer in memory, and check the request parameters that apply to it."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.local.devices import COMPUTE_LOCK, free_memory, load_model
from minimed.types import Request

# The context length of a model that declares none, such as T5. T5 has no hard limit, but its attention's memory grows
# with the square of the length.
DEFAULT_CONTEXT = 4096
MAX_SHORT_TOKEN_CHARS = 4  # enough for an option's letter with a space or punctuation around it
# The generation settings that an encoder-decoder model needs to start its response.
SEQ2SEQ_TOKENS = ("decoder_start_token_id", "bos_token_id", "forced_bos_token_id")

# Held for as long as a model is in use, so that no other thread replaces it. COMPUTE_LOCK covers just one computation.
MODEL_LOCK = threading.RLock()


class LocalModel:
    """A loaded model with its tokenizer. Get one with `load`.

    Attributes:
        seq2seq: It is an encoder-decoder model, such as T5.
        context: Its context length, in tokens.
        name: The name that its completions record, with the Hub revision and any precision other than float32. It is ""
            for a float32 model from a folder, which has nothing to add to the user's name for it.
        special_tokens: The text of each special token, by id.
        end_tokens: The ids of the tokens that end a response.
    """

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
            self.seq2seq = bool(json.loads((folder / "config.json").read_bytes()).get("is_encoder_decoder"))
        except (OSError, ValueError):
            raise InputError(f"{name} has no readable config.json, so it is not a transformers model.") from None
        auto_class = "AutoModelForSeq2SeqLM" if self.seq2seq else "AutoModelForCausalLM"
        # Half precision is slow on most CPUs, and T5 overflows in it.
        dtype = "auto" if torch.cuda.is_available() and not self.seq2seq else torch.float32
        self.tokenizer, self.model = load_model(folder, name, auto_class, dtype=dtype)
        self.context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or DEFAULT_CONTEXT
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
            _, placeholder, after = self.tokenizer.apply_chat_template(chat, tokenize=False).rpartition("REPLY")
        except TemplateError:
            return None
        added = self.tokenizer.get_added_vocab()
        candidates = [token for token in added if placeholder and token.strip() and after.lstrip().startswith(token)]
        return int(added[max(candidates, key=len)]) if candidates else None

    def render(self, messages: Sequence[dict[str, str]], variables: Mapping[str, Any] = MappingProxyType({})) -> str:
        """Return the prompt's text, by applying the chat template with these variables.

        Without a chat template, the messages are joined by blank lines.
        """
        if not self.tokenizer.chat_template:
            return "\n\n".join(message["content"] for message in messages)
        return str(
            self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **variables)
        )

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
