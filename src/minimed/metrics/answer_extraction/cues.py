"""The words by which a reply gives an answer, only supposes one, or takes it back."""

import re


def _compile_cues(pattern: str) -> re.Pattern[str]:
    """Written one form to a line, in any case."""
    forms = (line.strip() for line in pattern.strip().split("\n"))
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


STARTS_SENTENCE = r"(?:^|(?<=[.!?] ))"
ANSWER = r"(?:\b(?:answer|antwort|r[eé]ponse|respuesta|resposta|risposta|ответ)|答案|回答|答え|정답)"
BEST_OPTION = r"\b(?:correct|right|best|final|my|appropriate|likely) (?:option|choice|response)"
IS = r"""(?:(?: (?:is|ist|lautet|est|es)\b|是|为)[ \t]*[:-]?|["']?[ \t]*[:=]| - |[ \t]*$)"""
HEDGE = r"(?:\s*(?:therefore|thus|clearly|still|(?:most )?likely|probably|I (?:think|believe) it(?: is|'s)),?(?= ))?"

# Each is followed by an option.
EXPLICIT = _compile_cues(rf"""
    (?:{ANSWER}|{BEST_OPTION})(?: here| to (?:the|this|your) question)?{IS}{HEDGE}
    ^(?:response|assistant|final|output|label):
""")
LEANING = _compile_cues(rf"""
    \b(?:answer|choice) (?:would|should|must|has to|seems to) be:?
    \b(?:I|we|and)(?:'d|'ll| would| will)? (?:choose|select|pick|go with|say|answer|meant):?
    ^answer(?= )
    \b(?:so|therefore|thus|hence|leaving|that leaves)\b,?(?: it(?: is|'s| must be))?
    (?:{STARTS_SENTENCE}|\bbut )it(?: is|'s)(?= \W*\w\W*\Z)
    {STARTS_SENTENCE}(?:based on|according to) the [\w ]{{1,40}},
    \b(?:most appropriate|most likely|best) [^.\n]{{1,80}} (?:is|would be):?(?=\s+\(?(?-i:[A-Z])[.):])
""")
# This one follows its letter.
IS_RIGHT = (
    r"is (?:the |my )?(?:correct|right|best|final|answer)(?: answer| choice| option)?(?= ?(?:$|[.,;:!(]|because))"
)
APPROVED = _compile_cues(rf"(?:{STARTS_SENTENCE}|[,;] |\b(?:so|option|choice) )\W?((?-i:[A-Z]))\W{{0,2}} {IS_RIGHT}")

CHANGE_OF_MIND = _compile_cues(rf"""
    {STARTS_SENTENCE}(?:(?:but|no|oh|hmm+),? )?(?:actually|correction\b|oops|sorry|hold on)
    {STARTS_SENTENCE}(?:on (?:second thoughts?|reflection|closer|re-?reading)|let me (?:reconsider|correct|revise))
    (?:{STARTS_SENTENCE}|\b(?:but|no|oh|hmm+),? )wait(?=[,.!:\u2014]| -)
    \b(?:I was wrong|I misread|I withdraw|I retract|I take that back|scratch that|my mistake)
    \bthat(?: is|'s| was| seems) (?:wrong|incorrect|not right)
    \b(?:that|this) can(?:not|'t) be (?:right|correct)|\brules that out
""")
# In the clause before a cue, these make it someone else's answer, or one that is only supposed.
SUPPOSED = _compile_cues(r"""
    \b(?:if|unless|whether|maybe|perhaps|might|could|one may|tempt\w+|would say|going to|think that)\b
    \b(?:not|never|cannot|wrong|incorrect)\b|n't
    \b(?:at first|initial\w*|first guess|draft|previous|earlier)\b
    \b(?:another|other|second|least|your|their)\b|\w's $
    \b(?:format|example|e\.g)\b
""")
CONDITION = _compile_cues(r"\W*(?:if|unless|had|were|at first)\b")

# These follow an option.
UNSURE = _compile_cues(r"""
    \W{0,3}\?
    [ ,)(]{0,4}(?:only )?(?:if|unless|when)\b
    \W{0,4}(?:for|means) (?:yes|no)\W+(?:or |and )?\W?(?-i:[A-Z])\b
""")
REJECTED = _compile_cues(r"""
    \W{0,4}(?:is |would be |this is )?(?:wrong|incorrect|not (?:correct|right|the))
    \W{0,4}(?:is not|isn't|does not fit)
""")
# In a sentence that ends on a rival letter, these show that it is not being chosen.
DISMISSIVE = _compile_cues(r"""
    \b(?:not|nor|no \w+|never|than|over|unlike|against|out|exclude\w*|eliminat\w+|if|unless|would|had|only)\b|n't|^is\b
    \b(?:hepatitis|hep|vitamin|influenza|type|class|grade|stage|group|protein|factor)\b
""")
# "B. The marrow is clear" is an answer, and "B. Cereus grew" is not.
NEW_SENTENCE = re.compile(
    r"\W{0,3}(?:The|There|This|That|These|It|He|She|Her|His|They|Patient|No|Yes|An?|I|We|In|Based|Because|Since|As"
    r"|Given|Although|While|According|Nothing|Explanation|Reason\w*|Rationale)\b"
)
