"""Recognise the words that say that a note gives no value."""

import re

NOT_STATED = re.compile(
    r"""(?: (?:not|none|nothing) (?:\ explicitly|\ clearly)?
        \ (?: stated | mentioned | given | specified | documented | reported | recorded | provided | available
            | applicable | noted | listed | discussed )
      | not\ known | un(?:known|specified|stated|documented|available) | unk | cannot\ be\ determined
      | no\ (?:information|mention|data) (?:\ (?:given|provided|available))? | not(?:\ found)?(?=\ in\ (?:the\ )?note) )
    (?: \ (?:in|from) (?:\ the|\ this)? (?:\ \w+)? \ (?:notes?|text|record|report|chart|document) )?
    | n/a | n\.a | (?-i:NA) | <na> | nan | null | \\n | -*""",
    re.IGNORECASE | re.VERBOSE,
)
# In a text field these may be a finding, as in "complications: none" and "reflexes: absent".
NONE = re.compile(r"none(?: known)?|nil|absent|missing|not (?:found|present|done|measured|assessed)", re.IGNORECASE)


def says_not_stated(text: str) -> bool:
    """Return whether a text says that the note does not give the value, as "not mentioned" and "N/A" do."""
    return bool(NOT_STATED.fullmatch(_trim(text)))


def says_none(text: str) -> bool:
    """Return whether a text says that there is nothing, as "none" and "nil" do."""
    return bool(NONE.fullmatch(_trim(text)))


def _trim(text: str) -> str:
    return " ".join(text.replace("_", " ").split()).strip("()[].\u2013\u2014")
