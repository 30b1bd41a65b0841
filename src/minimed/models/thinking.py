"""Separate a model's thinking (its chain of thought) from its answer. Thinking is stored, and never scored.

The journal keeps each response as it came. The split is made when the journal is read, so a new entry in BLOCKS also
applies to stored responses. A marker is a thinking tag or a chat template's token.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from minimed.data.text import fix_surrogates
from minimed.types import Completion


@dataclass(frozen=True)
class ThinkingBlock:
    """The markers with which some models open and close their thinking. Any one of `closings` closes it."""

    opening: str
    closings: tuple[str, ...]
    # Plain words open a block only at the start of a response. A tag counts anywhere, in any case, even unpaired.
    is_plain_text: bool = False

    @cached_property
    def closing(self) -> re.Pattern[str]:
        """A pattern that matches any of the closings."""
        return re.compile(_make_alternation(*self.closings), 0 if self.is_plain_text else re.IGNORECASE)


BLOCKS = (
    ThinkingBlock("<think>", ("</think>",)),  # DeepSeek, Qwen and most others
    ThinkingBlock("<thinking>", ("</thinking>",)),
    ThinkingBlock("<thought>", ("</thought>",)),  # EXAONE
    ThinkingBlock("<reasoning>", ("</reasoning>",)),  # gpt-oss on Bedrock
    ThinkingBlock("<seed:think>", ("</seed:think>",)),
    ThinkingBlock("[THINK]", ("[/THINK]",)),  # Magistral
    ThinkingBlock("<unused94>", ("<unused95>",)),  # MedGemma
    ThinkingBlock("<|channel>thought", ("<channel|>",)),  # Gemma 4
    ThinkingBlock("◁think▷", ("◁/think▷",)),  # Kimi
    ThinkingBlock("<|START_THINKING|>", ("<|END_THINKING|>",)),  # Command
    ThinkingBlock("<|begin_of_thought|>", ("<|end_of_thought|>",)),  # OpenThinker
    ThinkingBlock(  # gpt-oss
        "<|channel|>analysis<|message|>",
        (
            "<|channel|>final<|message|>",
            "<|channel|>final json<|message|>",
            "<|channel|>final <|constrain|>json<|message|>",
        ),
    ),
    ThinkingBlock("analysis", ("assistantfinal",), is_plain_text=True),  # gpt-oss, once its special tokens are gone
    # HuatuoGPT
    ThinkingBlock(
        "## Thinking", ("## Final Response", "## Final Answer", "## Answer", "## Response"), is_plain_text=True
    ),
)
# Chat templates' tokens around the model's turn, which some servers leave in the response.
STARTS_OF_TURN = ("<s>", "<bos>", "<|start|>assistant", "<|START_RESPONSE|>", "<|begin_of_solution|>")
ENDS_OF_TURN = (
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<turn|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|end|>",
    "<|return|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|end_of_solution|>",
    "<|END_RESPONSE|>",
    "<|END_OF_TURN_TOKEN|>",
    "[|endofturn|]",
    "<\uff5cend\u2581of\u2581sentence\uff5c>",
)


def _make_alternation(*texts: str) -> str:
    return "|".join(map(re.escape, texts))


TAGGED_BLOCKS = [block for block in BLOCKS if not block.is_plain_text]
BLOCK_BY_OPENING = {block.opening.lower(): block for block in TAGGED_BLOCKS}
TAGS = [text for block in TAGGED_BLOCKS for text in (block.opening, *block.closings)]
TAG_PATTERN = re.compile(_make_alternation(*TAGS), re.IGNORECASE | re.ASCII)
TURN_START_PATTERN = re.compile(rf"(?:\s*(?:{_make_alternation(*STARTS_OF_TURN)}))+")
TURN_END_PATTERN = re.compile(_make_alternation(*ENDS_OF_TURN))
# A string value in a JSON object or a Python dict, from the closing quote of its key.
JSON_STRING_PATTERN = re.compile(
    r""""\s*:\s*"(?:[^"\\]|\\.)*"(?=\s*[,}])|'\s*:\s*'(?:[^'\\]|\\.)*'(?=\s*[,}])""", re.DOTALL
)
MAX_MATCHES = 100  # bounds the time spent on a response that is full of markers


def normalize_completion(completion: Completion) -> Completion:
    """Return a completion in the form that is scored, whichever client or file it came from.

    Thinking moves from `text` to `thinking`, invalid Unicode is repaired, and a blank answer gets the status "empty".
    """
    text, thinking, model = map(fix_surrogates, (completion.text, completion.thinking, completion.model))
    text, inline_thinking = split_thinking(text)
    if completion.cut and _is_partial_opening(text.strip()):  # the token limit ended it inside a tag
        text, inline_thinking = "", text
    status = completion.status
    if status in ("ok", "empty"):
        status = "ok" if text.strip() else "empty"
    return replace(completion, text=text, thinking=thinking + inline_thinking, status=status, model=model)


def split_thinking(response: str) -> tuple[str, str]:
    """Return a response's answer and its thinking. A response with no marker is left exactly as it is."""
    rest, thoughts = _split_plain_text_block(_strip_turn_start(response))
    answer = ""
    while len(thoughts) < MAX_MATCHES and (tag := _find_real_marker(TAG_PATTERN, rest)):
        before, rest = rest[: tag.start()], rest[tag.end() :]
        if block := BLOCK_BY_OPENING.get(tag[0].lower()):
            thought, rest = _split_at_closing(block, rest)
            answer += before
        else:  # a closing tag alone: the chat template opened the block, so all the text before it is thinking
            thought, answer = answer + before, ""
        thoughts.append(thought)
    answer = _strip_turn_end(_strip_turn_start(answer + rest))
    if answer == response:
        return response, ""
    return answer.strip(), "\n".join(thoughts).strip()


def find_open_block(prompt: str) -> ThinkingBlock | None:
    """Return the thinking block that a chat template opened at the end of this prompt, if any."""
    return next((block for block in TAGGED_BLOCKS if prompt.rstrip().endswith(block.opening)), None)


def is_part_of_a_tag(token: str) -> bool:
    """Return whether a token's text occurs in a thinking tag. Such a special token must be kept when decoding."""
    return any(token.lower() in tag.lower() for tag in TAGS)


def _split_plain_text_block(text: str) -> tuple[str, list[str]]:
    """Split off a block that opens the text with plain words, such as "## Thinking".

    Return the rest of the text, and a list that holds the block's thinking, or is empty if there is no such block.
    """
    for block in BLOCKS:
        if block.is_plain_text and text.lstrip().startswith(block.opening):
            inside = text.lstrip().removeprefix(block.opening)
            continues_as_prose = re.match(r"[ ]*[a-z,:.]| +\S", inside)  # "analysis of the marrow shows"
            if inside and (block.closing.search(inside) or not continues_as_prose):
                thought, rest = _split_at_closing(block, inside)
                return rest.removeprefix(":"), [thought]
    return text, []


def _split_at_closing(block: ThinkingBlock, text: str) -> tuple[str, str]:
    """Return the text before and after the block's closing. If it never closes, all of the text is before."""
    closing = block.closing.search(text)
    return (text[: closing.start()], text[closing.end() :]) if closing else (text, "")


def _strip_turn_start(text: str) -> str:
    start = TURN_START_PATTERN.match(text)
    return text[start.end() :] if start else text


def _strip_turn_end(text: str) -> str:
    """Drop the first end-of-turn token and all that follows it, which is not part of the answer."""
    end = _find_real_marker(TURN_END_PATTERN, text)
    if not end or (end[0] == "</s>" and "<s>" in text[: end.start()]):  # HTML's strikethrough
        return text
    return text[: end.start()]


def _find_real_marker(markers: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the first marker that the text uses as a marker, and does not merely mention.

    A marker in quotes, in mid-sentence or in a JSON string is a mention. For example, a judge may quote one that it
    found in the response that it graded.
    """
    if not markers.search(text):
        return None
    in_json = [range(*string.span()) for string in islice(JSON_STRING_PATTERN.finditer(text), MAX_MATCHES)]
    for marker in islice(markers.finditer(text), MAX_MATCHES):
        before, after = text[max(0, marker.start() - 2) : marker.start()], text[marker.end() : marker.end() + 3]
        quoted = before.endswith(("`", '"', "'")) and after.startswith(before[-1])
        in_sentence = re.fullmatch(r"[a-z] ", before) and re.match(r" [a-z]{2}|[.,]", after)
        if not (quoted or in_sentence or any(marker.start() in span for span in in_json)):
            return marker
    return None


def _is_partial_opening(text: str) -> bool:
    """Return whether the text is just the start of a thinking block's opening.

    That is all that a thinking model writes when max_tokens is 1. A plain word must be a whole opening.
    """
    if text.isalpha():
        return any(block.opening == text for block in BLOCKS)
    return len(text) > 1 and any(block.opening.startswith(text) for block in BLOCKS)
