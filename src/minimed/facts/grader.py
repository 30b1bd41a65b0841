"""The metric `facts`: check each statement against the source, and each key fact against the response."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial
from statistics import fmean, harmonic_mean
from threading import Semaphore

from minimed import registry
from minimed.errors import InputError
from minimed.facts.asking import WAITING, Inquiry, QuestionGrader, decide
from minimed.facts.offline import DEFAULT_MODEL, OfflineChecker
from minimed.facts.questions import FACTS_IN_RESPONSE, MET, NO_CLAIM, NOT_MET, STATEMENTS, SUPPORTED, UNCHECKED
from minimed.facts.statements import list_claims, split_statements
from minimed.graders.grader import Grader, GraderInput, JudgedMetric, declare_score
from minimed.graders.jury.grader import JudgeHandle
from minimed.graders.jury.jury import JUDGE_MAX_TOKENS
from minimed.models.client import ModelClient
from minimed.models.handles import ModelCall
from minimed.models.hf import HFClient
from minimed.models.local.model import MODEL_LOCK
from minimed.models.pricing import make_pricing
from minimed.options import Options
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.store.journal import Journal
from minimed.store.results import Record, Result
from minimed.types import About, Benchmark, Completion, Finding, Grade, Instance, Notice, Request
from minimed.warnings import make_warning

NAME = "facts"
UNLISTED = "The key facts could not be listed."
METHOD = (
    "Judges checked each sentence against the source and each key fact against the response, with quotations that "
    "minimed verified. no_major_error means that nothing was unchecked, and that nothing invented or omitted could "
    "change diagnosis or care."
)
UNGROUNDED_METHOD = (
    "Judges checked each key fact of the reference against the response, with quotations that minimed verified. "
    "no_major_error means that nothing was unchecked, and that nothing omitted could change diagnosis or care."
)
COVERED_METHOD = (
    "A local model estimated the probability that the response has each sentence of the reference. covered is the mean."
)
OFFLINE_METHOD = (
    "A local model estimated the probability that the source supports each sentence. supported is the mean."
)

_declare = partial(declare_score, graded_by="facts by {judges}")
NO_MAJOR_ERROR = _declare("no_major_error", proportion=True, prominence="main", method=METHOD)
UNSUPPORTED, OMITTED, UNCHECKED_COUNT = (
    _declare(name, scale=None, higher_is_better=False, floor=0.0) for name in ("unsupported", "omitted", "unchecked")
)
SUPPORTED_SHARE, COVERED = (_declare(name, has_rare_extremes=True) for name in ("supported", "covered"))
BOTH = _declare("facts_f1", has_rare_extremes=True)


class Facts(JudgedMetric):
    """Needs no reference, and falls back on a local model if there is no judge that can write."""

    name = NAME
    declares = (NO_MAJOR_ERROR, UNSUPPORTED, OMITTED, SUPPORTED_SHARE, COVERED, UNCHECKED_COUNT, BOTH)

    def choose_judges(self, judges: Sequence[JudgeHandle], options: Options, is_alone: bool) -> Sequence[JudgeHandle]:
        local = {judge.name: judge.client.source for judge in judges if isinstance(judge.client, HFClient)}
        if judges and not local:
            return judges
        if len(local) < len(judges) or not is_alone:
            raise InputError(
                "With an hf/ judge, `facts` is checked offline, apart from other judges and their metrics. "
                "Run it by itself, and then add the rest with `minimed score RUN`."
            )
        sources = local or {f"hf/{DEFAULT_MODEL}": DEFAULT_MODEL}
        clients = [_OfflineClient(name, source, options.offline) for name, source in sources.items()]
        return [
            JudgeHandle(one.name, one, None, [], make_pricing({}, one.name, ""), Semaphore(), JUDGE_MAX_TOKENS)
            for one in clients
        ]

    def make_grader(self, benchmark: Benchmark, judges: Sequence[JudgeHandle]) -> Grader:
        grader_class = OfflineGrader if isinstance(judges[0].client, _OfflineClient) else FactsGrader
        return grader_class(judges, benchmark.about, *find_evidence(benchmark))


def find_evidence(benchmark: Benchmark) -> tuple[bool, bool]:
    """Return whether statements are checked against the source, and whether key facts come from the reference."""
    about = benchmark.about
    built_in = registry.list_classes().get(about.group or benchmark.name) if MEDHELM_CREDIT in about.credit else None
    is_grounded = built_in.grounded if built_in else about.grounded
    has_reference = all(instance.reference.strip() for instance in benchmark.instances)
    has_reference &= not built_in or built_in.judges_see_reference
    if not is_grounded and not has_reference:
        raise InputError(f"{benchmark.name}: with `grounded: false`, `facts` needs a `reference`. Add one.")
    return is_grounded, has_reference


class FactsGrader(QuestionGrader):
    """Asks each judge two questions on a response, and the first judge one on its source or reference."""

    name = NAME

    def __init__(self, judges: Sequence[JudgeHandle], about: About, is_grounded: bool, has_reference: bool) -> None:
        super().__init__(judges, about)
        self.is_grounded, self.has_reference = is_grounded, has_reference
        self.split_statements = cache(split_statements)  # the calls are listed again after every completion
        unused = (BOTH,) if is_grounded else (BOTH, UNSUPPORTED, SUPPORTED_SHARE)
        self.declares = [score for score in Facts.declares if score not in unused]
        if not is_grounded:
            self.declares[0] = replace(NO_MAJOR_ERROR, method=UNGROUNDED_METHOD)

    def judge_response(self, instance: Instance, response: str, inquiry: Inquiry) -> Grade:
        statements = self._check_statements(instance, response, inquiry) if self.is_grounded else []
        facts = self._check_key_facts(instance, response, inquiry)
        claims = [one for one in statements if one.verdict != NO_CLAIM]
        errors = [one for one in (*claims, *facts) if one.verdict not in (SUPPORTED, MET)]
        verdicts = [one.verdict for one in (*claims, *facts)]
        says_something = bool(claims if self.is_grounded else response)
        is_clean = says_something and not any(one.major or one.verdict == UNCHECKED for one in errors)
        scores = {
            NO_MAJOR_ERROR.name: is_clean,
            UNSUPPORTED.name: sum(one.verdict not in (SUPPORTED, UNCHECKED) for one in claims),
            OMITTED.name: verdicts.count(NOT_MET),
            SUPPORTED_SHARE.name: verdicts.count(SUPPORTED) / (len(claims) or 1),
            COVERED.name: verdicts.count(MET) / len(facts),
            UNCHECKED_COUNT.name: verdicts.count(UNCHECKED),
        }
        return Grade(
            {one.name: float(scores[one.name]) for one in self.declares}, data={"findings": statements + facts}
        )

    def _check_statements(self, instance: Instance, response: str, inquiry: Inquiry) -> list[Finding]:
        source = instance.get_judge_input(self.about.judge_trim)
        texts = [statement.text for statement in self.split_statements(response)]
        by_judge = [inquiry.ask(judge, STATEMENTS, source, texts) for judge in self.judges]
        joint = (decide(answers, (SUPPORTED, NO_CLAIM)) for answers in zip(*by_judge, strict=True))
        return [
            Finding("statement", text, one.verdict, None if one.fault else one.major, one.quote or None)
            for text, one in zip(texts, joint, strict=True)
        ]

    def _choose_fact_source(self, instance: Instance) -> str:
        return instance.reference if self.has_reference else instance.get_judge_input(self.about.judge_trim)

    def _check_key_facts(self, instance: Instance, response: str, inquiry: Inquiry) -> list[Finding]:
        listed = inquiry.list_key_facts(self.judges[0], self._choose_fact_source(instance))
        findings = [Finding("fact", one.text, NOT_MET, one.major, one.quote) for one in listed if not one.fault]
        if response and WAITING not in listed:
            texts = [finding.text for finding in findings]
            by_judge = [inquiry.ask(judge, FACTS_IN_RESPONSE, response, texts) for judge in self.judges]
            joint = (decide(answers, (MET,)) for answers in zip(*by_judge, strict=True))
            findings = [
                replace(finding, verdict=one.verdict, quote=one.quote or finding.quote)
                for finding, one in zip(findings, joint, strict=True)
            ]
        return findings + [Finding("fact", one.text or UNLISTED, UNCHECKED) for one in listed if one.fault]

    def guess_later_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        """Return the calls that wait for the list of key facts, guessing that it is as long as the response."""
        inquiry, text, source = Inquiry(self, journal), response.text, self._choose_fact_source(instance)
        inquiry.list_key_facts(self.judges[0], source)
        if not inquiry.is_waiting or response.status != "ok":
            return ()
        return [self.make_call(judge, FACTS_IN_RESPONSE, text, (source[: len(text)],), "", 0) for judge in self.judges]


class _OfflineClient(ModelClient):
    """Gives the offline check the form of a judge, so that its work is stored and resumed like any other call."""

    is_local = has_fixed_weights = True

    def __init__(self, name: str, source: str, offline: bool) -> None:
        self.name, self.offline, self.checker = name, offline, OfflineChecker(source)
        self.checker.check(offline, download=False)

    def prepare(self) -> None:
        self.checker.check(self.offline, download=True)

    def close(self) -> None:
        self.checker = OfflineChecker(self.checker.model)  # which frees the weights

    def reserve(self) -> AbstractContextManager[object]:
        return MODEL_LOCK

    def complete(self, request: Request) -> Completion:
        return Completion(json.dumps(self.checker.estimate_support(*json.loads(request.prompt))))


class OfflineGrader(Grader):
    """Gives each statement a probability of being supported. It counts no errors, and knows no severity."""

    name = NAME
    asks_judges = True

    def __init__(self, judges: Sequence[JudgeHandle], about: About, is_grounded: bool, has_reference: bool) -> None:
        self.judges, self.about = judges, about
        self.kinds = ["statement"] * is_grounded + ["fact"] * has_reference
        scores = [SUPPORTED_SHARE] * is_grounded + [COVERED] * has_reference
        method = " ".join([OFFLINE_METHOD] * is_grounded + [COVERED_METHOD] * has_reference)
        main = replace(BOTH if len(scores) > 1 else scores.pop(), prominence="main", method=method)
        if not has_reference:
            main = replace(main, measures="better supported statements", ignores="omissions")
        self.declares = [replace(score, graded_by="offline facts by {judges}") for score in (main, *scores)]
        self.plan_check = cache(self._plan_check)  # splitting a text and hashing a request are slow

    def _plan_check(self, kind: str, instance: Instance, response: str) -> tuple[list[str], list[ModelCall]]:
        """Return the statements that give one kind of finding, and the calls that check them."""
        source = instance.get_judge_input(self.about.judge_trim)
        evidence, checked = (source, response) if kind == "statement" else (response, instance.reference)
        texts = [one.text for one in list_claims(checked)]
        request = Request(json.dumps([evidence, texts]), 1)
        return texts, [ModelCall(judge, request, self.about.private) for judge in self.judges if evidence and texts]

    def list_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        text = GraderInput(instance, response, journal).text
        return [call for kind in self.kinds for call in self.plan_check(kind, instance, text)[1]]

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return list(map(self._grade_one, batch))

    def _grade_one(self, one: GraderInput) -> Grade:
        findings, means = [], []
        for kind in self.kinds:
            texts, calls = self.plan_check(kind, one.instance, one.text)
            if any(call.key not in one.completions for call in calls):
                return Grade({})
            by_judge = [json.loads(one.completions[call.key].text) for call in calls] or [[0.0] * len(texts)]
            probabilities = list(map(fmean, zip(*by_judge, strict=True)))
            findings += [
                Finding(kind, text, probability=p) for p, text in sorted(zip(probabilities, texts, strict=True))
            ]
            means.append(fmean(probabilities or [0.0]))
        values = [float(harmonic_mean(means)), *means] if len(means) > 1 else means
        return Grade(dict(zip((s.name for s in self.declares), values, strict=True)), data={"findings": findings})

    def find_warnings(self, result: Result, records: Sequence[Record]) -> Iterator[Notice]:
        if self.declares[0].ignores:
            yield make_warning("omissions_unchecked")
