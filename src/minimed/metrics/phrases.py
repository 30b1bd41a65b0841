"""Find phrases in text as whole words, so that "left" is not found in "cleft", nor "5 mg" in "2.5 mg"."""

import re
import unicodedata

# Chinese and Japanese put no spaces between words, so their characters never continue one.
WORD_CHARACTER = r"[^\W_\u2e80-\u9fff]"
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")
MARKDOWN = re.compile(r"[*`]")  # as in "stop **warfarin**"


def make_phrase_pattern(phrase: str) -> str:
    """Return a regular expression for the phrase as whole words, with any whitespace between them."""
    phrase = phrase.strip()
    pattern = r"\s+".join(map(re.escape, phrase.split()))
    if re.match(WORD_CHARACTER, phrase[0]):
        pattern = f"(?<!{WORD_CHARACTER}){pattern}"
    if re.match(WORD_CHARACTER, phrase[-1]):
        pattern = f"{pattern}(?!{WORD_CHARACTER})"
    if phrase[0].isdigit():  # not the end of 2.5, .5 or 1,500
        pattern = rf"(?<!\d[.,])(?<!\s\.)(?<!^\.){pattern}"
    if phrase[-1].isdigit():
        pattern = rf"{pattern}(?![.,]\d)"
    return pattern


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether the text has the phrase as whole words, whatever their case, quotes, hyphens and bold type."""
    phrase, text = _normalize(phrase), _normalize(text)
    if not MARKDOWN.search(phrase):
        text = MARKDOWN.sub("", text)
    return bool(re.search(make_phrase_pattern(phrase), text))


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(TYPOGRAPHY)
