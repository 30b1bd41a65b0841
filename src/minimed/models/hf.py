"""Run `hf/` models in this process, with Hugging Face transformers.

The client turns requests into tokens, and tokens into completions. The computation itself is in `minimed.models.local`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from minimed.data.sources.hub import fetch_chat_template, fetch_model
from minimed.errors import InputError, require_extra
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.client import ModelClient
from minimed.models.local.decoding import DecodingConfig, decode
from minimed.models.local.devices import COMPUTE_LOCK
from minimed.models.local.logprobs import compute_logprobs, tokenize_continuations
from minimed.models.local.model import MODEL_LOCK, GenerationConfig, LocalModel
from minimed.models.logprobs import match_option, sum_by_option
from minimed.models.thinking import find_open_block, is_part_of_a_tag, split_thinking
from minimed.types import MAX_TOKENS_WITH_THINKING, Completion, Request, digest

OUT_OF_MEMORY = "one prompt does not fit in memory. Cut the notes, or use a smaller model"


class HFClient(ModelClient):
    """Runs a model from the Hugging Face Hub or from a folder. The weights are loaded on the first call."""

    is_local = True
    batch_size = 256
    cacheable = True
    gives_probabilities = True
    supports_prefill = True

    def __init__(self, name: str, offline: bool) -> None:
        require_extra("local", name)
        self.name, self.source, self.offline = name, name.removeprefix("hf/"), offline
        if (folder := Path(self.source).expanduser()).is_dir():
            # The name gets a hash of the files' names, sizes and times, since a checkpoint that is saved again under
            # the same path is another model.
            files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
            self.name = f"hf/{folder.resolve().name}@{digest(files)[:8]}"
            self.has_fixed_weights = True

    def prepare(self) -> None:
        """Download the model's files if need be, without loading them. Raise InputError for an unusable adapter."""
        folder = fetch_model(self.source, self.offline)
        fetch_chat_template(self.source, folder, self.offline)
        # transformers applies an adapter through peft, and without it silently loads the base model.
        if (folder / "adapter_config.json").exists() and not find_spec("peft"):
            raise InputError(
                f"{self.name} holds a LoRA adapter, which would be ignored. "
                "Run pip install peft, or merge the adapter into the weights."
            )

    def check(self, request: Request) -> None:
        try:
            GenerationConfig.from_request(request)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def reserve(self) -> AbstractContextManager[object]:
        """Return the lock that lets only one local model be in use at a time."""
        return MODEL_LOCK

    def close(self) -> None:
        LocalModel.unload()

    def complete(self, request: Request) -> Completion:
        return dict(self.complete_many([request]))[0]

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Load the model if need be, and yield each request's index and completion, in any order."""
        try:
            with LocalModel.load(fetch_model(self.source, self.offline), self.source) as local_model:
                yield from self._complete_loaded(local_model, requests)
        except InputError as error:
            raise RequestFailure(FailureKind.SETUP, str(error).rstrip(".")) from None
        except MemoryError:
            raise RequestFailure(FailureKind.SETUP, OUT_OF_MEMORY) from None

    def _complete_loaded(
        self, local_model: LocalModel, requests: Sequence[Request]
    ) -> Iterator[tuple[int, Completion]]:
        """Score the requests that have prefills one by one, and generate responses to the rest in batches.

        A prefill is the start of a response, written for the model. A request has them in `leads`.
        """
        by_settings: defaultdict[tuple[str, int], dict[int, Request]] = defaultdict(dict)
        ran_out_of_memory = False
        for index, request in enumerate(requests):
            if not request.leads:
                by_settings[replace(request, prompt="").key, request.first_max_tokens][index] = request
                continue
            try:
                with COMPUTE_LOCK:
                    completion = self._score_continuations(local_model, request)
            except MemoryError:
                ran_out_of_memory = True
            else:
                yield index, completion
        for batch in by_settings.values():
            yield from self._generate(local_model, batch)
        if ran_out_of_memory:  # raised last, so that it fails only the requests that are still unanswered
            raise RequestFailure(FailureKind.PERMANENT, OUT_OF_MEMORY)

    def _generate(self, local_model: LocalModel, requests: Mapping[int, Request]) -> Iterator[tuple[int, Completion]]:
        """Generate a response to each request, and yield it with its index. The requests differ only in their prompts.

        If they have continuations, a completion also holds the probability that its first token spells each one.
        """
        common = replace(next(iter(requests.values())), prompt="")
        has_room, options = bool(common.first_max_tokens), common.continuations
        generation_config = GenerationConfig.from_request(common)
        with COMPUTE_LOCK:
            block = find_open_block(generation_config.render_checked(local_model, common))
            prompts = {
                index: local_model.encode(local_model.render(request.messages, generation_config.variables))
                for index, request in requests.items()
            }
            option_by_token = local_model.find_tokens(partial(match_option, options=options)) if options else {}
        fitting = []
        for index, prompt in prompts.items():
            if local_model.fits(prompt, common.least_max_tokens):
                fitting.append(index)
            else:
                yield index, Completion("", "too_long", model=local_model.name)

        def read(tokens: list[int]) -> str:
            # If the chat template opened a thinking block, add its tag so that the thinking can be split off later.
            return (block.opening if block else "") + local_model.decode(tokens, keep=is_part_of_a_tag)

        rules = [
            StopRule(requests[index], read, lambda text: len(local_model.encode(text, is_fragment=True)))
            for index in fitting
        ]
        decoding_config = DecodingConfig(
            max(common.max_tokens, MAX_TOKENS_WITH_THINKING) if has_room else common.max_tokens,
            local_model.end_tokens,
            list(option_by_token),
            generation_config.temperature,
            generation_config.seed + common.trial,  # so that asking again draws another sample
            context=math.inf if local_model.seq2seq else local_model.context,
            expected_tokens=(SETTLED_AFTER if common.read_choice else common.first_max_tokens) or None,
            should_stop=(lambda position, tokens: rules[position].should_stop(tokens)) if has_room else None,
        )
        for position, generation in decode(local_model.model, [prompts[index] for index in fitting], decoding_config):
            tokens = list(takewhile(lambda token: token not in local_model.end_tokens, generation.tokens))
            probabilities = sum_by_option(
                zip(option_by_token.values(), generation.first_token_probabilities, strict=True), options
            )
            text = read(tokens)
            completion = Completion(
                text,
                cut=tokens == generation.tokens and not rules[position].is_settled,  # no end token came
                model=local_model.name,
                prompt_tokens=len(prompts[fitting[position]]),
                output_tokens=len(tokens),
                probabilities=(probabilities,) if options else (),
                had_room=has_room and (common.least_max_tokens == 1 or not text or bool(split_thinking(text)[1])),
            )
            yield fitting[position], completion

    def _score_continuations(self, local_model: LocalModel, request: Request) -> Completion:
        """Return a completion with the probability of each continuation after each prefill (`lead`).

        Nothing is generated. The text joins the likeliest continuation of each prefill, with "?" where the
        log-probabilities are not finite.
        """
        options = request.continuations
        text = local_model.render(request.messages)
        if block := find_open_block(text):  # close the template's thinking block, so that the answer comes next
            text += f"\n{block.closings[0]}\n\n"
        prompt = local_model.encode(text)
        tokenized_leads = [tokenize_continuations(local_model, lead, options) for lead in request.leads]
        if len(prompt) + max(len(tokenized.shared) for tokenized in tokenized_leads) > local_model.context:
            return Completion("", "too_long", model=local_model.name)
        likeliest, probabilities = "", []
        for logprobs in compute_logprobs(local_model, prompt, tokenized_leads):
            if all(map(math.isfinite, logprobs)):
                likeliest += options[logprobs.index(max(logprobs))]
                probabilities.append(dict(zip(options, map(math.exp, logprobs), strict=True)))
            else:
                likeliest += "?"
                probabilities.append({})
        return Completion(
            likeliest,
            model=local_model.name,
            prompt_tokens=len(prompt),
            output_tokens=len(tokenized_leads),
            probabilities=tuple(probabilities),
        )


MAX_ANSWER_TOKENS = 1024  # in a short answer with its reasons, apart from any thinking
CHECK_EVERY = 8  # tokens
SETTLED_AFTER = 24  # tokens, by which a response that only lists the options has reached the second
MIN_LOOP_TOKENS = 48
FIRST_SENTENCE = re.compile(r"\s*\S.*?(?:(?<=\w\w)[.!]\s|\n)")


@dataclass
class StopRule:
    """Decides when a response that has room is long enough. Small models rarely stop by themselves."""

    request: Request
    read: Callable[[list[int]], str]  # gives the text of the tokens so far
    count_tokens: Callable[[str], int]
    is_settled: bool = False  # it was stopped because its answer is known, rather than cut off

    def should_stop(self, tokens: list[int]) -> bool:
        """Return whether the answer has reached its limit, is settled, or will never come."""
        request, is_short = self.request, self.request.first_max_tokens < self.request.max_tokens
        limit = min(request.max_tokens, max(MAX_ANSWER_TOKENS, 2 * request.first_max_tokens))
        if len(tokens) < limit and (not is_short or len(tokens) % CHECK_EVERY):
            return False
        answer, thinking = split_thinking(self.read(tokens))
        length = self.count_tokens(answer) if thinking or not answer else len(tokens)
        self.is_settled = length >= SETTLED_AFTER and self._keeps_to_its_opening(answer)
        return self.is_settled or length >= limit or ((is_short or not answer) and _is_looping(tokens))

    def _keeps_to_its_opening(self, answer: str) -> bool:
        """Return whether the first sentence chooses an option, and all that follows leaves that choice as it is."""
        read_choice, opening = self.request.read_choice, FIRST_SENTENCE.match(answer)
        if not (read_choice and opening and (choice := read_choice(opening[0]))):
            return False
        return len(answer) > 1.5 * len(opening[0]) and read_choice(answer) == choice


def _is_looping(tokens: list[int]) -> bool:
    """Return whether the tokens end with a long stretch that only repeats itself."""
    spans = ((period, max(period, MIN_LOOP_TOKENS - period)) for period in range(1, len(tokens) // 2 + 1))
    return any(
        tokens[-1] == tokens[-1 - period] and tokens[-span:] == tokens[-span - period : -period]
        for period, span in spans
        if span + period <= len(tokens)
    )
