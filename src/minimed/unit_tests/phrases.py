"""Find phrases in text as whole words, so that "left" is not found in "cleft", nor "5 mg" in "2.5 mg"."""

import html
import re
import unicodedata

# Chinese and Japanese put no spaces between words, so their characters never continue one.
WORD_CHARACTER = r"[^\W_\u2e80-\u9fff]"
LETTER = r"[^\W\d_\u2e80-\u9fff]"
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")
MORE_TYPOGRAPHY = str.maketrans("\u02bc\u2012\u2212", "'--", "\u00ad\u200b\u200c\u200d\u2060\ufeff")  # or invisible
GROUPING_SPACE = re.compile(r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))")  # the thin space in 1 000
GROUPED_NUMBER = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
BULLET = re.compile(r"\n[ \t]*[-*] ")
MARKUP = re.compile(
    r"""
    (?<!\d)\* | \*(?!\d) | ` | ~~  # Markdown, but not the sign in 2*50
    | (?<!\w)_+ | (?<!_)_++(?!\w) | \\(?=[*_.<>%-])
    | </?(?:b|i|u|em|strong|sub|sup|mark|code)>
    | \\(?:text|textbf|mathrm|mathbf)\b | \\[,;!\ ()] | [${}]  # LaTeX, as in $50\,\text{mg}$
    """,
    re.VERBOSE,
)
NUMBER = r"\d+(?:\.\d+)?|(?<!\w)\.\d+"
TOKEN = re.compile(rf"(?P<gap>(?<=\w)(?:\s|\s?-\s|-)(?=\w)|\s)?(?:(?P<number>{NUMBER})|(?P<word>{LETTER}+)|\S)")
NUMBER_START = r"(?<!\d[.,\u2044])(?<![\s(<=>~]\.)(?<!^\.)"  # not the end of 2.5, .5, 1,500 or a fraction
NUMBER_END = r"(?![.,]\d)"
NUMBER_SUFFIX = rf"(?:[a-f]|st|nd|rd|th)(?!{LETTER})"  # as in stage 3b and 2nd. Other letters are a unit.


def make_phrase_pattern(phrase: str) -> str:
    """Return a regular expression for the phrase as it is spelled, as whole words with any whitespace between them."""
    phrase = phrase.strip()
    pattern = r"\s+".join(map(re.escape, phrase.split()))
    if re.match(WORD_CHARACTER, phrase[0]):
        pattern = f"(?<!{WORD_CHARACTER}){pattern}"
    if re.match(WORD_CHARACTER, phrase[-1]):
        pattern = f"{pattern}(?!{WORD_CHARACTER})"
    return (NUMBER_START if phrase[0].isdigit() else "") + pattern + (NUMBER_END if phrase[-1].isdigit() else "")


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether the text has the phrase as whole words, however it is typeset.

    Case, emphasis, spaces, hyphens and a number's separators or added zeros make no difference.
    """
    phrase, text = _normalize(phrase), _normalize(text)
    text = BULLET.sub("\n\u2022 ", text)  # so that no phrase runs from one item of a list into the next
    if not MARKUP.search(phrase):
        text = MARKUP.sub("", text)
    tokens = list(TOKEN.finditer(" ".join(phrase.split())))
    return bool(tokens and re.search(_join_tokens(tokens), " ".join(text.split())))


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFKC", GROUPING_SPACE.sub("", html.unescape(text)))
    text = text.casefold().translate(TYPOGRAPHY).translate(MORE_TYPOGRAPHY)
    return GROUPED_NUMBER.sub(lambda number: number[0].replace(",", ""), text)


def _join_tokens(tokens: list[re.Match[str]]) -> str:
    """Return a regular expression for a phrase's numbers, words and signs, in text whose spaces are single."""
    pattern = _make_start(tokens[0])
    for previous, token in zip([None, *tokens], tokens, strict=False):
        pattern += _make_gap(previous, token) if previous else ""
        if token["number"]:
            is_in_code = previous and previous["word"] and not token["gap"]  # E11.0 is not E11
            pattern += re.escape(token["number"]) if is_in_code else _make_number(token["number"])
        elif token["word"]:
            pattern += "-?".join(token["word"])  # "nonsteroidal" is "non-steroidal"
        else:
            pattern += re.escape(token[0][-1])
    if tokens[-1]["number"]:
        return rf"{pattern}(?!\d|{NUMBER_SUFFIX}){NUMBER_END}"
    return f"{pattern}(?!{WORD_CHARACTER})" if tokens[-1]["word"] else pattern


def _make_start(token: re.Match[str]) -> str:
    """Return the condition on what stands before a phrase that starts with this token."""
    if token["number"]:
        return f"(?<!{WORD_CHARACTER}){NUMBER_START}"
    if token["word"]:  # "mg" is in "50mg", but "c" is not in "HbA1c"
        return rf"(?<!{LETTER})(?!(?<=\d){NUMBER_SUFFIX})"
    return ""


def _make_gap(previous: re.Match[str], token: re.Match[str]) -> str:
    """Return a regular expression for what may stand between two tokens."""
    has_hyphen = "-" in (token["gap"] or "")
    if previous["word"] and token["word"]:  # a space may not vanish, since "a febrile" is not "afebrile"
        return " ?-? ?" if has_hyphen else "[ -]"
    if previous["number"] and token["number"]:
        return " ?- ?" if has_hyphen else " " if token["gap"] else ""
    if previous["word"] and token["number"]:  # as in "morphine: 50 mg", but never a minus sign
        return "(?:-| ?[:=|(] ?| - | )?" if token["gap"] else "[ -]?"
    return "[ -]?" if has_hyphen or (previous["number"] and token["word"]) else " ?"


def _make_number(number: str) -> str:
    """Return a regular expression for a number. The phrase's own zeros are required, since a test may be about them."""
    if "." not in number:
        return rf"{number}(?:\.00?)?"  # 1.000 may be a thousand
    return re.sub(r"^0(?=\\\.)", "0?", re.escape(number)) + "0*"
