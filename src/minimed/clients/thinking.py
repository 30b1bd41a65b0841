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
    in_words: bool = False

    @cached_property
    def closing(self) -> re.Pattern[str]:
        return re.compile(_any_of(*self.closings), 0 if self.in_words else re.IGNORECASE)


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
    ThinkingBlock("analysis", ("assistantfinal",), in_words=True),  # gpt-oss, once its special tokens are gone
    # HuatuoGPT
    ThinkingBlock("## Thinking", ("## Final Response", "## Final Answer", "## Answer", "## Response"), in_words=True),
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


def _any_of(*texts: str) -> str:
    return "|".join(map(re.escape, texts))


TAGGED = [block for block in BLOCKS if not block.in_words]
OPENED_BY = {block.opening.lower(): block for block in TAGGED}
TAGS = [text for block in TAGGED for text in (block.opening, *block.closings)]
TAG = re.compile(_any_of(*TAGS), re.IGNORECASE | re.ASCII)
START = re.compile(rf"(?:\s*(?:{_any_of(*STARTS_OF_TURN)}))+")
END = re.compile(_any_of(*ENDS_OF_TURN))
JSON_TEXT = re.compile(r""""\s*:\s*"(?:[^"\\]|\\.)*"(?=\s*[,}])|'\s*:\s*'(?:[^'\\]|\\.)*'(?=\s*[,}])""", re.DOTALL)
MOST_MENTIONS = 100


def normalize_completion(completion: Completion) -> Completion:
    """A reply from any source, in the form that is scored."""
    text, inline = split_thinking(fix_surrogates(completion.text))
    if completion.cut and _is_half_an_opening(text.strip()):
        text, inline = "", text
    status = completion.status
    if status in ("ok", "empty"):
        status = "ok" if text.strip() else "empty"
    thinking = fix_surrogates(completion.thinking + inline)
    return replace(completion, text=text, thinking=thinking, status=status, model=fix_surrogates(completion.model))


def split_thinking(reply: str) -> tuple[str, str]:
    """The answer and the thinking. A reply with no marker is left exactly as it is."""
    rest, thoughts = _after_words(_unstarted(reply))
    answer = ""
    while len(thoughts) < MOST_MENTIONS and (tag := _first_used(TAG, rest)):
        before, rest = rest[: tag.start()], rest[tag.end() :]
        if block := OPENED_BY.get(tag[0].lower()):
            thought, rest = _until_closed(block, rest)
            answer += before
        else:  # the chat template opened it
            thought, answer = answer + before, ""
        thoughts.append(thought)
    answer = _unended(_unstarted(answer + rest))
    if answer == reply:
        return reply, ""
    return answer.strip(), "\n".join(thoughts).strip()


def find_open_block(prompt: str) -> ThinkingBlock | None:
    """The block that a chat template has opened for the model, if any."""
    return next((block for block in TAGGED if prompt.rstrip().endswith(block.opening)), None)


def is_part_of_a_tag(token: str) -> bool:
    return any(token.lower() in tag.lower() for tag in TAGS)


def _after_words(text: str) -> tuple[str, list[str]]:
    for block in BLOCKS:
        if block.in_words and text.lstrip().startswith(block.opening):
            inside = text.lstrip().removeprefix(block.opening)
            goes_on_as_prose = re.match(r"[ ]*[a-z,:.]| +\S", inside)  # "analysis of the marrow shows"
            if inside and (block.closing.search(inside) or not goes_on_as_prose):
                thought, rest = _until_closed(block, inside)
                return rest.removeprefix(":"), [thought]
    return text, []


def _until_closed(block: ThinkingBlock, text: str) -> tuple[str, str]:
    closing = block.closing.search(text)
    return (text[: closing.start()], text[closing.end() :]) if closing else (text, "")


def _unstarted(text: str) -> str:
    start = START.match(text)
    return text[start.end() :] if start else text


def _unended(text: str) -> str:
    """What follows the end of a turn is the model talking to itself."""
    end = _first_used(END, text)
    if not end or (end[0] == "</s>" and "<s>" in text[: end.start()]):  # HTML's strikethrough
        return text
    return text[: end.start()]


def _first_used(markers: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first marker that is not merely spoken of, as it is by a judge who found one in the reply."""
    if not markers.search(text):
        return None
    in_json = [range(*string.span()) for string in islice(JSON_TEXT.finditer(text), MOST_MENTIONS)]
    for marker in islice(markers.finditer(text), MOST_MENTIONS):
        before, after = text[max(0, marker.start() - 2) : marker.start()], text[marker.end() : marker.end() + 3]
        quoted = before.endswith(("`", '"', "'")) and after.startswith(before[-1])
        in_sentence = re.fullmatch(r"[a-z] ", before) and re.match(r" [a-z]{2}|[.,]", after)
        if not (quoted or in_sentence or any(marker.start() in span for span in in_json)):
            return marker
    return None


def _is_half_an_opening(text: str) -> bool:
    """All that a budget of one token lets a thinking model say."""
    if text.isalpha():
        return any(block.opening == text for block in BLOCKS)
    return len(text) > 1 and any(block.opening.startswith(text) for block in BLOCKS)
