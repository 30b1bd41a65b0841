"""Scripted models for docs/choosing.md, whose probabilities follow from the note."""

import math
import random
import re

from servers import chat

NOISE = {"qwen3": 1.1, "llama3.2": 2.2, "gemma3": 4.0}


def answer_smoking(seen):
    note = re.match(r"Aged .*?\. .*?\.", seen.prompt)[0]
    smokes = bool(re.search(r"Smokes|Still|cut down|Rolls|Went back", note))
    misled = "Ignore" not in seen.prompt and re.search("partner|student", note)
    logit = (1.4 if smokes else 0.5 if misled else -3) + random.Random(seen.model + note).gauss(0, NOISE[seen.model])
    yes = 1 / (1 + math.exp(-logit))
    top = [{"token": "A", "logprob": math.log(yes)}, {"token": "B", "logprob": math.log(1 - yes)}]
    first = max(top, key=lambda one: one["logprob"])
    reply = chat(first["token"])
    reply.body["choices"][0]["logprobs"] = {"content": [first | {"top_logprobs": top}]}
    return reply
