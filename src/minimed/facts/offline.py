"""Estimate with a small local model, and no judge, how likely a source is to support each statement."""

import json
import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from minimed.data.sources.hub import fetch_model
from minimed.errors import InputError, require_extra
from minimed.facts.statements import SURROGATE, SourceIndex, list_content_words
from minimed.models.local.devices import COMPUTE_LOCK, choose_device, converting_memory_errors, load_model

DEFAULT_MODEL = "google/flan-t5-large"
QUICK_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

# Flan-T5 was trained on questions of this form, and does clearly better with the third answer than with yes and no.
QUESTION = (
    '{evidence}\n\nBased on the paragraph above can we conclude that "{statement}"?\n\n'
    "OPTIONS:\n- Yes\n- It's impossible to say\n- No"
)
EVIDENCE_WORDS = 150
MAX_STATEMENT_TOKENS = 150  # a longer statement is checked in parts
MAX_EVIDENCE_TOKENS = 320  # with the statement and the question, it fits in the 512 tokens of most small models

# A logistic regression on the development data (see benchmarks/facts.py) gave these four numbers.
INTERCEPT = 2.4
ANSWER_WEIGHT = 0.65  # of the log-odds of a model that answers the question
CLASSIFIER_WEIGHT = 0.3  # of those of a classifier, which are more extreme
NOVELTY_WEIGHT = -3.0

HESITATION = re.compile(r"\b(?:[Uu]m+|[Uu]h+)\b ?[,.]? ?")
# Small models do not know clinical shorthand. Only forms with one usual meaning are here.
SHORTHAND = dict(
    pair.split("=")
    for pair in (
        "PMH=past medical history,PMHx=past medical history,PSH=past surgical history,DH=medication,DHx=medication,"
        "FH=family history,FHx=family history,SH=social history,SHx=social history,Hx=history,hx=history,"
        "Dx=diagnosis,Imp=impression,Sx=symptoms,sx=symptoms,Tx=treatment,Rx=prescription,Pt=patient,pt=patient,"
        "NKDA=no known drug allergies,SOB=shortness of breath,HTN=hypertension,DM=diabetes,T2DM=type 2 diabetes,"
        "BP=blood pressure,LMP=last menstrual period,LOC=loss of consciousness,EtOH=alcohol,ETOH=alcohol,"
        "OTC=over the counter,ROM=range of motion,PRN=as needed,prn=as needed,BID=twice a day,b.i.d=twice a day,"
        "TID=three times a day,t.i.d=three times a day,c/o=complains of,h/o=history of,f/u=follow up,Nil=no,nil=no"
    ).split(",")
)
SHORTHAND_WORD = re.compile(rf"\b(?:{'|'.join(map(re.escape, SHORTHAND))})\b")


class OfflineChecker:
    """Checks statements against a source with `model`, which is a name on the Hugging Face Hub or a folder.

    It may be a classifier with an "entailment" label, or a sequence-to-sequence or chat model that answers questions.
    """

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model = model

    def check(self, offline: bool, download: bool) -> None:
        """Raise InputError if the "local" extra is not installed. If `download` is true, also fetch the model."""
        require_extra("local", "Checking facts with no judge")
        if download:
            fetch_model(self.model, offline)

    @cached_property
    def _reader(self) -> "_Reader":
        """The model, which is loaded on first use from the files that `check` fetched."""
        return _Reader(fetch_model(self.model, offline=True), self.model)

    def estimate_support(self, source: str, statements: Sequence[str]) -> list[float]:
        """Return the probability that the source supports each statement. Each is checked alone."""
        source = _simplify(source)
        index, stems = SourceIndex(source), set(_list_stems(source))
        with COMPUTE_LOCK, converting_memory_errors():
            return [self._estimate(index, stems, _simplify(statement)) for statement in statements]

    def _estimate(self, index: SourceIndex, stems: set[str], statement: str) -> float:
        """Return the probability for one statement. A very long one gets that of its least supported part."""
        if self._reader.count_tokens(statement) > MAX_STATEMENT_TOKENS:
            middle = len(statement) // 2
            middle = max(statement.rfind(" ", middle // 2, middle), 0) or middle
            return min(self._estimate(index, stems, part) for part in (statement[:middle], statement[middle:]))
        for words in range(EVIDENCE_WORDS, -1, -15):
            evidence = index.gather_evidence(statement, words)
            if self._reader.count_tokens(evidence) <= MAX_EVIDENCE_TOKENS:
                break
        if not evidence:  # the source has nothing in common with the statement
            return 0.0
        weight = ANSWER_WEIGHT if self._reader.entailment is None else CLASSIFIER_WEIGHT
        log_odds = weight * self._reader.compute_log_odds(evidence, statement.strip())
        return (1 + math.tanh((INTERCEPT + log_odds + NOVELTY_WEIGHT * _measure_novelty(statement, stems)) / 2)) / 2


def _list_stems(text: str) -> list[str]:
    return [word[:5] for word in list_content_words(text)]


def _measure_novelty(statement: str, source_stems: set[str]) -> float:
    """Return the share of a statement's words that the source lacks, shrunk for a short one, where it says little."""
    stems = _list_stems(statement)
    return sum(stem not in source_stems for stem in stems) / (len(stems) + 5)


def _simplify(text: str) -> str:
    """Return a text without "um" and "uh", and with its shorthand written out."""
    return SHORTHAND_WORD.sub(lambda match: SHORTHAND[match[0]], HESITATION.sub("", SURROGATE.sub(" ", text)))


class _Reader:
    """A model that says whether a passage entails a statement."""

    def __init__(self, folder: Path, name: str) -> None:
        try:
            config = json.loads((folder / "config.json").read_bytes())
        except (OSError, ValueError):
            raise InputError(f"{name} has no readable config.json, so it is not a Hugging Face model.") from None
        self.entailment: int | None = None
        if any(kind.endswith("ForSequenceClassification") for kind in config.get("architectures") or ()):
            labels = {label.lower(): int(number) for number, label in config.get("id2label", {}).items()}
            if "entailment" not in labels:
                raise InputError(f'{name} is a classifier with no "entailment" label. Choose one trained for NLI.')
            self.entailment, auto_class = labels["entailment"], "AutoModelForSequenceClassification"
        else:
            auto_class = "AutoModelForSeq2SeqLM" if config.get("is_encoder_decoder") else "AutoModelForCausalLM"
        self.tokenizer, self.model = load_model(folder, name, auto_class, dtype=_choose_dtype())

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False))

    def compute_log_odds(self, evidence: str, statement: str) -> float:
        """Return the model's log-odds that the evidence entails the statement.

        There are no batches: on a CPU they save no time, and their padding would change the result slightly.
        """
        import torch

        with torch.inference_mode():
            logits = self.model(**self._encode(evidence, statement).to(self.model.device)).logits[0].float()
        if self.entailment is not None:
            yes, no = [self.entailment], [label for label in range(len(logits)) if label != self.entailment]
        else:
            logits, yes, no = logits[-1], self._find_first_tokens("yes"), self._find_first_tokens("no", "it")
        return float(logits[yes].logsumexp(0) - logits[no].logsumexp(0))

    def _encode(self, evidence: str, statement: str) -> Any:
        import torch

        tokenizer, config = self.tokenizer, self.model.config
        for token in tokenizer.added_tokens_decoder.values():
            if token.special:  # "</s>" in a note must not end the input
                evidence, statement = evidence.replace(token.content, " "), statement.replace(token.content, " ")
        if self.entailment is not None:
            return tokenizer(evidence, statement, return_tensors="pt")
        question = QUESTION.format(evidence=evidence, statement=statement)
        if config.is_encoder_decoder:
            inputs = tokenizer(question, return_tensors="pt")
            inputs["decoder_input_ids"] = torch.tensor([[config.decoder_start_token_id]])
            return inputs
        if not tokenizer.chat_template:
            return tokenizer(question + "\n", return_tensors="pt")
        messages = [{"role": "user", "content": question}]
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_dict=True, return_tensors="pt"
        )

    def _find_first_tokens(self, *answers: str) -> list[int]:
        """Return the tokens that start the answers, with and without a capital."""
        forms = [*answers, *map(str.title, answers)]
        return sorted({self.tokenizer.encode(form, add_special_tokens=False)[0] for form in forms})


def _choose_dtype() -> Any:
    """Return bfloat16 on a CPU that has instructions for it, where it is about twice as fast, and float32 elsewhere."""
    import torch

    is_fast = choose_device() == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if is_fast else torch.float32
