"""transformers models in this process."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from minimed.clients.client import ModelClient
from minimed.clients.failures import Failure, Fault
from minimed.clients.thinking import is_part_of_a_tag, opened_by
from minimed.errors import InputError, require_extra
from minimed.local.decoding import decode
from minimed.local.devices import COMPUTE
from minimed.local.weighing import fork_of, weigh
from minimed.local.weights import Weights
from minimed.sources.hub import model_folder
from minimed.types import Completion, Request, digest


class HFClient(ModelClient):
    batch_size = 256
    cacheable = True
    gives_probabilities = True

    def __init__(self, name: str, offline: bool) -> None:
        require_extra("local", name)
        self.name, self.source, self.offline = name, name.removeprefix("hf/"), offline
        if (folder := Path(self.source).expanduser()).is_dir():
            # A checkpoint saved again under the same path is another model.
            files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
            self.name = f"hf/{folder.resolve().name}@{digest(files)[:8]}"

    def prepare(self) -> None:
        """Download the files if need be, without loading them."""
        folder = model_folder(self.source, self.offline)
        # transformers applies an adapter through peft, and without it silently loads the base model.
        if (folder / "adapter_config.json").exists() and not find_spec("peft"):
            raise InputError(
                f"{self.name} holds a LoRA adapter, which would be ignored. "
                "Run pip install peft, or merge the adapter into the weights."
            )

    def is_outdated(self, completion: Completion) -> bool:
        # Version 0.1 counted no tokens. It lost thinking tags, and could run on past the end of a turn.
        return completion.status in ("ok", "empty") and completion.output_tokens is None

    @cached_property
    def weights(self) -> Weights:
        return Weights.of(model_folder(self.source, self.offline), self.source)

    def complete(self, request: Request) -> Completion:
        return next(self.complete_many([request]))[1]

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        by_budget: defaultdict[int, dict[int, Request]] = defaultdict(dict)
        try:
            for index, request in enumerate(requests):
                if request.parameters:
                    raise InputError(f"it takes no parameter named {min(request.parameters)}")
                if request.continuations:
                    with COMPUTE:
                        completion = self._weigh(request)
                    yield index, completion
                else:
                    by_budget[request.max_tokens][index] = request
            for budget, chosen in by_budget.items():
                yield from self._write(chosen, budget)
        except InputError as error:
            raise Failure(Fault.SETUP, str(error).rstrip(".")) from None
        except MemoryError:
            raise Failure(Fault.SETUP, "one prompt does not fit in memory. Use --truncate or a smaller model") from None

    def _write(self, requests: Mapping[int, Request], budget: int) -> Iterator[tuple[int, Completion]]:
        with COMPUTE:
            weights = self.weights
            prompts = {index: weights.encode(weights.render(r.messages)) for index, r in requests.items()}
            block = opened_by(weights.render(Request("", budget).messages))
        opening = block.opening if block else ""
        fitting = []
        for index, prompt in prompts.items():
            if weights.fits(prompt, budget):
                fitting.append(index)
            else:
                yield index, Completion("", "too_long", model=weights.name)
        for at, tokens in decode(weights.model, [prompts[index] for index in fitting], budget, weights.ends):
            end = next((n for n, token in enumerate(tokens) if token in weights.ends), None)
            completion = Completion(
                opening + weights.text_of(tokens[:end], keep=is_part_of_a_tag),
                cut=end is None,
                model=weights.name,
                prompt_tokens=len(prompts[fitting[at]]),
                output_tokens=len(tokens[:end]),
            )
            yield fitting[at], completion

    def _weigh(self, request: Request) -> Completion:
        """The text is the likeliest continuation of each lead, or "?" where the model gave no numbers."""
        weights, options = self.weights, request.continuations
        text = weights.render(request.messages)
        if block := opened_by(text):  # a model that always opens with thinking has to skip it here
            text += f"\n{block.closings[0]}\n\n"
        prompt = weights.encode(text)
        forks = [fork_of(weights, lead, options) for lead in request.leads or [""]]
        if len(prompt) + max(len(fork.shared) for fork in forks) > weights.context:
            return Completion("", "too_long", model=weights.name)
        likeliest, probabilities = "", []
        for logs in weigh(weights, prompt, forks):
            if all(map(math.isfinite, logs)):
                likeliest += options[logs.index(max(logs))]
                probabilities.append(dict(zip(options, map(math.exp, logs), strict=True)))
            else:
                likeliest += "?"
                probabilities.append({})
        return Completion(
            likeliest,
            model=weights.name,
            prompt_tokens=len(prompt),
            output_tokens=len(forks),
            probabilities=tuple(probabilities),
        )
