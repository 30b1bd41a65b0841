"""transformers models in this process."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from minimed.clients.client import ModelClient
from minimed.clients.failures import Failure, Fault
from minimed.clients.options import option_of, summed
from minimed.clients.thinking import is_part_of_a_tag, opened_by
from minimed.errors import InputError, require_extra
from minimed.local.decoding import Goal, decode
from minimed.local.devices import COMPUTE
from minimed.local.manner import Manner
from minimed.local.weighing import fork_of, weigh
from minimed.local.weights import TURN, Weights
from minimed.sources.hub import model_folder
from minimed.types import Completion, Request, digest


class HFClient(ModelClient):
    batch_size = 256
    cacheable = True
    gives_probabilities = True
    takes_leads = True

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

    def check(self, request: Request) -> None:
        try:
            Manner.of(request)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def turn(self) -> AbstractContextManager[object]:
        return TURN

    def close(self) -> None:
        Weights.unload()

    def complete(self, request: Request) -> Completion:
        return dict(self.complete_many([request]))[0]

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        try:
            with Weights.loaded(model_folder(self.source, self.offline), self.source) as weights:
                yield from self._complete(weights, requests)
        except InputError as error:
            raise Failure(Fault.SETUP, str(error).rstrip(".")) from None
        except MemoryError:
            raise Failure(
                Fault.SETUP, "one prompt does not fit in memory. Cut the notes, or use a smaller model"
            ) from None

    def _complete(self, weights: Weights, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        alike: defaultdict[str, dict[int, Request]] = defaultdict(dict)
        for index, request in enumerate(requests):
            if request.leads:
                with COMPUTE:
                    completion = self._weigh(weights, request)
                yield index, completion
            else:
                alike[replace(request, prompt="").key][index] = request
        for chosen in alike.values():
            yield from self._write(weights, chosen)

    def _write(self, weights: Weights, requests: Mapping[int, Request]) -> Iterator[tuple[int, Completion]]:
        """The requests differ only in their prompts."""
        common = replace(next(iter(requests.values())), prompt="")
        budget, options, manner = common.max_tokens, common.continuations, Manner.of(common)
        with COMPUTE:
            block = opened_by(manner.checked(weights, common))
            prompts = {i: weights.encode(weights.render(r.messages, manner.variables)) for i, r in requests.items()}
            spellings = weights.tokens_that(partial(option_of, options=options)) if options else {}
        fitting = []
        for index, prompt in prompts.items():
            if weights.fits(prompt, budget):
                fitting.append(index)
            else:
                yield index, Completion("", "too_long", model=weights.name)
        goal = Goal(budget, weights.ends, list(spellings), manner.temperature, manner.seed)
        for at, written in decode(weights.model, [prompts[index] for index in fitting], goal):
            tokens = list(takewhile(lambda token: token not in weights.ends, written.tokens))
            shares = summed(zip(spellings.values(), written.first, strict=True), options)
            completion = Completion(
                (block.opening if block else "") + weights.text_of(tokens, keep=is_part_of_a_tag),
                cut=tokens == written.tokens,
                model=weights.name,
                prompt_tokens=len(prompts[fitting[at]]),
                output_tokens=len(tokens),
                probabilities=(shares,) if options else (),
            )
            yield fitting[at], completion

    def _weigh(self, weights: Weights, request: Request) -> Completion:
        """The text is the likeliest continuation of each lead, or "?" where the model gave no numbers."""
        options = request.continuations
        text = weights.render(request.messages)
        if block := opened_by(text):  # a model that always opens with thinking has to skip it here
            text += f"\n{block.closings[0]}\n\n"
        prompt = weights.encode(text)
        forks = [fork_of(weights, lead, options) for lead in request.leads]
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
