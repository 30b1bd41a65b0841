"""Find where a response that reasons first announces its answer."""

import re

FINAL_ANSWER = re.compile(
    r"""(?<!["'])\bfinal\ (?: answer | output | response | judge?ment | verdict | json | (?:sql\ )?query
                            | list(?:\ of\ [\w -]{0,20}codes)? | (?:icd[\w-]{0,7}\ )?codes )\b
      [*_\ ]{0,4} (?: is\b:? | are\b:? | : | $ )
    | ^[#*_\ ]{0,8} (?: answer | output | (?:(?:your|my)\ )?judge?ment | verdict | predicted\ icd-10\ codes )
      [*_\ ]{0,4} (?: : | $ )
    | \b(?:the|my)\ answer\ is: | <answer> | \\boxed""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def find_final_answer(response: str) -> str:
    """Return what follows the last words such as "Final answer:", or "" if there are none."""
    _, *parts = FINAL_ANSWER.split(response)
    return parts[-1].partition("</answer>")[0].strip() if parts else ""
