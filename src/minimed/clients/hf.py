"""transformers models in this process."""

import copy
import json
from collections.abc import Iterator, Sequence
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from minimed.clients.thinking import OPEN
from minimed.errors import InputError, require_extra
from minimed.local.decoding import decode
from minimed.local.devices import COMPUTE, load_model
from minimed.sources.hub import model_folder
from minimed.types import Completion, Failure, Fault, Request, digest

DIGITS = "12345"
# T5 has no hard limit on positions, but its attention's memory grows with the square of the length.
DEFAULT_CONTEXT = 4096


class HFClient:
    endpoint = ""

    def __init__(self, name: str, offline: bool) -> None:
        require_extra("local", name)
        self.source, self.offline = name.removeprefix("hf/"), offline
        self.name = name
        self.weights: Weights | None = None
        if (folder := Path(self.source).expanduser()).is_dir():
            # A checkpoint saved again under the same path is another model.
            files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
            self.name = f"hf/{folder.resolve().name}@{digest(files)[:8]}"

    def prepare(self) -> Path:
        """Download the files if need be, without loading them."""
        return model_folder(self.source, self.offline)

    def complete(self, request: Request) -> Completion:
        return next(self.complete_many([request]))[1]

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Each request's index and completion, as its batch ends."""
        try:
            with COMPUTE:
                weights = self.weights = self.weights or Weights.of(self.prepare(), self.source)
            for index, request in enumerate(requests):
                if request.leads:
                    with COMPUTE:
                        rating = weights.rate(request)
                    yield index, rating
            for budget in {request.max_tokens for request in requests if not request.leads}:
                chosen = [n for n, request in enumerate(requests) if not request.leads and request.max_tokens == budget]
                for at, completion in weights.generate([requests[n].prompt for n in chosen], budget):
                    yield chosen[at], completion
        except InputError as error:
            raise Failure(Fault.SETUP, str(error).rstrip(".")) from None
        except MemoryError:
            raise Failure(Fault.SETUP, "one prompt does not fit in memory. Use --truncate or a smaller model") from None


class Weights:
    _loaded: ClassVar["WeakValueDictionary[Path, Weights]"] = WeakValueDictionary()

    @classmethod
    def of(cls, folder: Path, name: str) -> "Weights":
        """Loaded once, even when the candidate is also a judge."""
        weights = cls._loaded[folder] = cls._loaded.get(folder) or cls(folder, name)
        return weights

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
        if self.model.dtype != torch.float32:  # changes replies, so it belongs in the signature
            self.name = f"{self.name or name}+{str(self.model.dtype).removeprefix('torch.')}"
        ends = self.model.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None}

    def render(self, prompt: str) -> str:
        if not self.tokenizer.chat_template:
            return prompt
        chat = [{"role": "user", "content": prompt}]
        return str(self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True))

    def encode(self, text: str, whole: bool = True) -> list[int]:
        # A chat template writes the special tokens itself.
        return list(self.tokenizer.encode(text, add_special_tokens=whole and not self.tokenizer.chat_template))

    def generate(self, prompts: Sequence[str], budget: int) -> Iterator[tuple[int, Completion]]:
        with COMPUTE:
            encoded = [self.encode(self.render(prompt)) for prompt in prompts]
            opening = OPEN if self.render("").rstrip().endswith(OPEN) else ""
        fitting = [n for n, ids in enumerate(encoded) if len(ids) + (0 if self.seq2seq else budget) <= self.context]
        for index in sorted(set(range(len(prompts))) - set(fitting)):
            yield index, Completion("", "too_long", model=self.name)
        for at, tokens in decode(self.model, [encoded[n] for n in fitting], budget, self.ends):
            end = next((n for n, token in enumerate(tokens) if token in self.ends), None)
            text = opening + self.tokenizer.decode(tokens[:end], skip_special_tokens=True)
            yield fitting[at], Completion(text, cut=end is None, model=self.name)

    def rate(self, request: Request) -> Completion:
        """The most probable digit after each lead. The prompt, which is nearly all of the work, is read once."""
        import torch

        text = self.render(request.prompt)
        # A model that always opens with thinking has to skip it here.
        prompt = self.encode(text + "\n</think>\n\n" if text.rstrip().endswith(OPEN) else text)
        leads = [self.digits_after(lead) for lead in request.leads]
        if len(prompt) + max(len(ids) for ids, _ in leads) > self.context:
            return Completion("", "too_long", model=self.name)

        def tensor(ids: list[int]) -> Any:
            return torch.tensor([ids], device=self.model.device)

        chosen = []
        with torch.inference_mode():
            if self.seq2seq:
                read = self.model.get_encoder()(tensor(prompt))
                start = [self.model.generation_config.decoder_start_token_id]
            else:  # base_model leaves out the logits, which nobody reads at these positions
                # The name differs between releases of transformers 5.
                cache = "cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"
                read = self.model.base_model(tensor(prompt), use_cache=True)[cache]
            for ids, digits in leads:
                if self.seq2seq:
                    output = self.model(encoder_outputs=read, decoder_input_ids=tensor(start + ids))
                else:
                    output = self.model(tensor(ids), **{cache: copy.deepcopy(read)})
                logits = output.logits[0, -1, digits]
                chosen.append(DIGITS[int(logits.argmax())] if logits.isfinite().all() else "?")
        return Completion("".join(chosen), model=self.name)

    def digits_after(self, lead: str) -> tuple[list[int], list[int]]:
        """The lead's tokens and each digit's. Tokenizers differ on whether a digit takes the space before it."""
        spelled = [self.encode(f"{lead} {digit}", whole=False) for digit in DIGITS]
        fork = next(n for n, tokens in enumerate(zip(*spelled, strict=False)) if len(set(tokens)) > 1)
        return spelled[0][:fork], [ids[fork] for ids in spelled]
