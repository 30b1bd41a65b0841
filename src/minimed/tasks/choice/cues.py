"""Define the cues: patterns for the phrases with which a response gives an answer, supposes one, or takes one back.

letters.py uses them to decide which option a multiple-choice response chooses.
"""

import re


def _compile_cues(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that has one alternative on each line. It ignores case."""
    forms = (line.strip() for line in pattern.strip().split("\n"))
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


# These are parts of the patterns below.
STARTS_SENTENCE = r"(?:^|(?<=[.!?] ))"
ANSWER = r"(?:\b(?:answer|reply|antwort|r[eé]ponse|respuesta|resposta|risposta|ответ)|答案|回答|答え|정답)"
BEST_OPTION = r"\b(?:correct|right|best|final|my|appropriate|likely) (?:option|choice|response)"
# What joins "answer" to the option: "is" in several languages, a colon, a dash or the end of the line.
IS = r"""(?:(?: (?:is|ist|lautet|est|es)\b|是|为)[ \t]*[:-]?|["']?[ \t]*[:=]| [-\u2013\u2014→] |[ \t]*$)"""
HEDGE = r"(?:\s*(?:therefore|thus|clearly|still|(?:most )?likely|probably|I (?:think|believe) it(?: is|'s)),?(?= ))?"
TAKES_A_LETTER = r"\b(?:hepatitis|hep|vitamin|influenza|type|class|grade|stage|group|protein|factor)\b"
# "A careful review of the note points to". Any other subject may give only one side, or someone else's view.
REVIEW_SHOWS = (
    r"(?:an?|the|my) (?:(?:careful|thorough|close|full) )?(?:review|reading|look|analysis|evidence)"
    r"(?: (?:of|at|in) the (?:clinical )?(?:note|chart|record|case|text|evidence|findings|options)s?)?(?: clearly)?"
    r" (?:points to|supports|suggests|indicates|shows|says|gives|favou?rs|leads (?:me )?to(?: choose| select| pick)?)"
    r"(?: that| (?:the )?answer)?:?"
)
IS_RIGHT = (
    r"is (?:the |my )?(?:correct|right|best|final|answer|most appropriate|most likely)"
    r"(?: answer| choice| option| diagnosis)?(?= ?(?:$|[.,;:!(]|because))"
)
THEN_LETTER = r"[^\n(]{1,200}\((?:option |choice )?(?-i:[A-Z])\)"  # after an option's words
# An option that ends its sentence, after which nothing objects or names another.
LAST_WORD = (
    rf" (?:option |choice )?\(?(?:(?-i:[A-Z])|yes|no)\)?(?: \((?:yes|no)\)| {IS_RIGHT})?(?:[.!]|$)"
    r"(?![\s\S]*?(?:\b(?:(?-i:[A-Z])|but|however|yet|(?:al)?though|instead|out|cannot|unclear)\b|^(?:yes|no)\b))"
)

# States an answer outright, as in "The answer is". The option follows the cue.
EXPLICIT = _compile_cues(rf"""
    (?:{ANSWER}|{BEST_OPTION})(?: here| to (?:the|this|your) question)?{IS}{HEDGE}
    ^(?:ans|response|assistant|final|output|label):
""")
# Implies an answer, as in "I would choose" or "therefore". The option follows the cue.
IMPLIED_ANSWER = _compile_cues(rf"""
    (?:\b(?:answer|reply|choice)|{BEST_OPTION}) (?:would|should|must|has to|seems to) be:?
    \b(?:I|we|and)(?:'d|'ll| would| will)? (?:choose|select|pick|go with|say|answer|meant):?
    ^(?:answer(?= )|(?:conclusion|decision|verdict):)
    \b(?:so|therefore|thus|hence|leaving|that leaves)\b,?(?: it(?: is|'s| must be))?
    (?:{STARTS_SENTENCE}|\bbut )it(?: is|'s)(?= \W*\w\W*\Z)
    {STARTS_SENTENCE}(?:based on|according to) the [\w ]{{1,40}},
    \b(?:most appropriate|most likely|best) [^.\n]{{1,80}} (?:is|would be):?(?=\s+\(?(?-i:[A-Z])[.):]|{THEN_LETTER})
    {STARTS_SENTENCE}{REVIEW_SHOWS}(?={LAST_WORD})
""")
# Calls a letter right, as in "B is correct" or "Option B (heparin) is correct".
CALLED_CORRECT = _compile_cues(
    rf"(?:{STARTS_SENTENCE}|[,;] |\b(?:so|option|choice) )\W?(?P<letter>(?-i:[A-Z]))"
    rf"(?:\W{{0,2}}|(?P<aside> \([^()\n]{{1,80}}\)|, [^,.\n]{{1,80}},)) {IS_RIGHT}"
)

# A plain statement on the patient, with a letter after it.
LABELLED_STATEMENT = re.compile(
    r"(?:Th(?:e|is) patient|He|She) (?:(?P<denial>do(?:es not|esn't) have|has no|is not)|has|is) [a-z][\w -]{0,60} "
    r"\((?P<letter>[A-Z])\)\.?"
)
# In such a statement, these words qualify it, or are ones that take a letter, as in "hepatitis (B)".
HEDGED_OR_LETTERED = _compile_cues(rf"""
    \b(?:and|or|but|if|unless|yet|\w*ly|\w*(?:possib|probab|suspect|certain|clear)\w*|negative|free|without)\b
    (?<!does )(?<!is )\bnot\b|(?<!has )\bno\b|\b(?:never|out)\b|{TAKES_A_LETTER}
""")

# Withdraws whatever came before it, as in "Actually" or "I was wrong".
CHANGE_OF_MIND = _compile_cues(rf"""
    {STARTS_SENTENCE}(?:(?:but|no|oh|hmm+),? )?(?:actually|correction\b|oops|sorry|hold on)
    {STARTS_SENTENCE}(?:on (?:second thoughts?|reflection|closer|re-?reading)|let me (?:reconsider|correct|revise))
    (?:{STARTS_SENTENCE}|\b(?:but|no|oh|hmm+),? )wait(?=[,.!:\u2014]| -)
    \b(?:I was wrong|I misread|I withdraw|I retract|I take that back|scratch that|my mistake)
    \bthat(?: is|'s| was| seems) (?:wrong|incorrect|not right)
    \b(?:that|this) can(?:not|'t) be (?:right|correct)|\brules that out
""")
# In the clause before a cue, these words show that the answer is hypothetical, negated or someone else's.
HYPOTHETICAL = _compile_cues(r"""
    \b(?:if|unless|whether|maybe|perhaps|might|could|one may|tempt\w+|would say|going to|think that)\b
    \b(?:not|never|cannot|wrong|incorrect)\b|n't
    \b(?:at first|initial\w*|first guess|draft|previous|earlier)\b
    \b(?:another|other|second|least|your|their)\b|\w's $
    \b(?:format|example|e\.g)\b
""")
# At the start of a sentence, these words make any answer in that sentence hypothetical.
CONDITION = _compile_cues(r"\W*(?:if|unless|had|were|at first)\b")

# After an option, this shows that it is not being chosen, as in "A?", "A if ..." or "A for yes, B for no".
UNSURE = _compile_cues(r"""
    \W{0,3}\?
    [ ,)(]{0,4}(?:only )?(?:if|unless|when)\b
    \W{0,4}(?:for|means) (?:yes|no)\W+(?:or |and )?\W?(?-i:[A-Z])\b
""")
# After an option, this rules it out, as in "A is wrong".
REJECTED = _compile_cues(r"""
    \W{0,4}(?:is |would be |this is )?(?:wrong|incorrect|not (?:correct|right|the))
    \W{0,4}(?:is not|isn't|does not fit)
""")
# In a sentence that names another option's letter, these words show that it is not being chosen, as in "not B" or
# "hepatitis B".
DISMISSIVE = _compile_cues(rf"""
    \b(?:not|nor|no \w+|never|than|over|unlike|against|out|exclude\w*|eliminat\w+|if|unless|would|had|only)\b|n't|^is\b
    {TAKES_A_LETTER}
""")
# Words that often begin a sentence. They show that "B. The marrow is clear" is an answer, unlike "B. Cereus grew".
NEW_SENTENCE = re.compile(
    r"\W{0,3}(?:The|There|This|That|These|It|He|She|Her|His|They|Patient|No|Yes|An?|I|We|In|Based|Because|Since|As"
    r"|Given|Although|While|According|Nothing|Explanation|Reason\w*|Rationale)\b"
)
