"""Thinking is stored, and never scored. The journal keeps a reply as it came, and this table applies on reading it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from minimed.files.text import fix_surrogates
from minimed.types import Completion


@dataclass(frozen=True)
class ThinkingBlock:
    """How a family of models opens and closes its thinking."""

    opening: str
    closings: tuple[str, ...]
    # Plain words count only where they open the reply. A tag counts anywhere, in any case, and without its partner.
    is_plain_text: bool = False

    @cached_property
    def closing(self) -> re.Pattern[str]:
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
JSON_STRING_PATTERN = re.compile(
    r""""\s*:\s*"(?:[^"\\]|\\.)*"(?=\s*[,}])|'\s*:\s*'(?:[^'\\]|\\.)*'(?=\s*[,}])""", re.DOTALL
)
MAX_MATCHES = 100


def normalize_completion(completion: Completion) -> Completion:
    """A reply from any source, in the form that is scored."""
    text, inline_thinking = split_thinking(fix_surrogates(completion.text))
    if completion.cut and _is_partial_opening(text.strip()):
        text, inline_thinking = "", text
    status = completion.status
    if status in ("ok", "empty"):
        status = "ok" if text.strip() else "empty"
    thinking = fix_surrogates(completion.thinking + inline_thinking)
    return replace(completion, text=text, thinking=thinking, status=status, model=fix_surrogates(completion.model))


def split_thinking(response: str) -> tuple[str, str]:
    """The answer and the thinking. A reply with no marker is left exactly as it is."""
    rest, thoughts = _split_plain_text_block(_strip_turn_start(response))
    answer = ""
    while len(thoughts) < MAX_MATCHES and (tag := _find_real_marker(TAG_PATTERN, rest)):
        before, rest = rest[: tag.start()], rest[tag.end() :]
        if block := BLOCK_BY_OPENING.get(tag[0].lower()):
            thought, rest = _split_at_closing(block, rest)
            answer += before
        else:  # the chat template opened it
            thought, answer = answer + before, ""
        thoughts.append(thought)
    answer = _strip_turn_end(_strip_turn_start(answer + rest))
    if answer == response:
        return response, ""
    return answer.strip(), "\n".join(thoughts).strip()


def find_open_block(prompt: str) -> ThinkingBlock | None:
    """The block that a chat template has opened for the model, if any."""
    return next((block for block in TAGGED_BLOCKS if prompt.rstrip().endswith(block.opening)), None)


def is_part_of_a_tag(token: str) -> bool:
    return any(token.lower() in tag.lower() for tag in TAGS)


def _split_plain_text_block(text: str) -> tuple[str, list[str]]:
    for block in BLOCKS:
        if block.is_plain_text and text.lstrip().startswith(block.opening):
            inside = text.lstrip().removeprefix(block.opening)
            continues_as_prose = re.match(r"[ ]*[a-z,:.]| +\S", inside)  # "analysis of the marrow shows"
            if inside and (block.closing.search(inside) or not continues_as_prose):
                thought, rest = _split_at_closing(block, inside)
                return rest.removeprefix(":"), [thought]
    return text, []


def _split_at_closing(block: ThinkingBlock, text: str) -> tuple[str, str]:
    closing = block.closing.search(text)
    return (text[: closing.start()], text[closing.end() :]) if closing else (text, "")


def _strip_turn_start(text: str) -> str:
    start = TURN_START_PATTERN.match(text)
    return text[start.end() :] if start else text


def _strip_turn_end(text: str) -> str:
    """What follows the end of a turn is the model talking to itself."""
    end = _find_real_marker(TURN_END_PATTERN, text)
    if not end or (end[0] == "</s>" and "<s>" in text[: end.start()]):  # HTML's strikethrough
        return text
    return text[: end.start()]


def _find_real_marker(markers: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first marker that is not merely spoken of, as it is by a judge who found one in the reply."""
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
    """All that a budget of one token lets a thinking model say."""
    if text.isalpha():
        return any(block.opening == text for block in BLOCKS)
    return len(text) > 1 and any(block.opening.startswith(text) for block in BLOCKS)
