"""Keep a misconfigured run from wasting money: hold the candidate back at first, and stop on signs of a bad setup."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from minimed.engine.plan import Plan, PlannedInstance
from minimed.engine.responses import ResponseStore
from minimed.errors import InputError
from minimed.graders.jury.grader import describe_failed_judge
from minimed.graders.jury.rubric import Rubric
from minimed.models.handles import ModelCall, ModelHandle
from minimed.results.diagnostics.problems import describe_cut_prompts, find_duplicate_judges
from minimed.results.diagnostics.truncation import count_truncated_prompts
from minimed.types import GENEROUS_MAX_TOKENS, MAX_TOKENS_WITH_THINKING, Completion

# The responses that may await a judge with no valid verdict yet: this many, or this share of the instances if more.
MIN_TRIAL_SIZE, TRIAL_SHARE = 8, 0.05
MAX_OUT_OF_TOKENS = 4  # responses that spend all their tokens on thinking
MAX_WITHOUT_PROBABILITIES = 8  # responses, from a model that has never given any
FIRST_CUT_CHECK = 64  # responses. The check for cut prompts is repeated whenever their number has doubled.
MAX_INVALID_VERDICTS = 10  # from a judge that has never given a valid one


def compute_send_limit(
    *, unsent: int, in_flight: int, judge_backlogs: Sequence[int], to_judge: int, next_is_judged: bool
) -> int:
    """Return how many of the candidate's `unsent` requests may join those `in_flight`.

    Few may until every judge has given a valid verdict, so that a misconfigured judge wastes little money.
    `judge_backlogs` has the open requests of each judge that has given none, and `to_judge` counts the whole run's
    judged instances.
    """
    if not judge_backlogs:
        return unsent
    if not next_is_judged and not any(judge_backlogs):  # nothing is left that could test those judges
        return unsent
    trial_size = max(MIN_TRIAL_SIZE, int(TRIAL_SHARE * to_judge))
    return max(0, min(unsent, trial_size - in_flight - max(judge_backlogs)))


class EarlyStop:
    """Watches responses and verdicts for signs that further requests would be wasted."""

    def __init__(self, plan: Plan, responses: ResponseStore) -> None:
        self.plan, self.responses = plan, responses
        self.working_judges: set[ModelHandle] = set()  # those that have given a valid verdict
        self.invalid_verdicts: defaultdict[ModelHandle, Counter[str]] = defaultdict(Counter)  # by their cause
        self.failed_rubrics: dict[ModelHandle, Rubric | None] = {}  # under which each judge last failed
        self.thinks_first = False  # the candidate was asked for probabilities, but thinks before it answers
        self.has_probabilities: Counter[bool] = Counter()  # its responses that should have them
        self.prompt_tokens: dict[str, int] = {}  # as the candidate's server counted them, by prompt
        self.next_cut_check = FIRST_CUT_CHECK
        # The candidate's responses, by their max_tokens.
        self.out_of_tokens: Counter[int] = Counter()
        self.enough_tokens: Counter[int] = Counter()
        self.server_limit = 0  # the most tokens of thinking that its server cut off short of minimed's limit

    def observe_response(self, item: PlannedInstance, response: Completion) -> None:
        """Note a response's probabilities and tokens, and any valid verdict on it that is stored.

        Stored verdicts that are invalid do not count, or a resumed run would stop on them at once.
        """
        if len(self.working_judges) < len(self.plan.judges):
            journal = self.responses.journal
            stored = (call for call in item.list_grader_calls(response, journal) if call.key in journal)
            self.working_judges |= {call.handle for call in stored if not self._find_fault(call)}
        if item.benchmark.wants_probabilities and response.status in ("ok", "empty"):
            self.thinks_first |= bool(response.thinking)
            if response.probabilities or response.status == "ok":
                self.has_probabilities[bool(response.probabilities)] += 1
        if not self.plan.candidate.client.imported_responses:
            # A starved response reached its token limit before any answer.
            counts = self.out_of_tokens if response.starved else self.enough_tokens
            counts[MAX_TOKENS_WITH_THINKING if item.benchmark.first_max_tokens else item.benchmark.max_tokens] += 1
            had_room = item.benchmark.first_max_tokens and self.plan.candidate.client.endpoint
            if response.starved and had_room and (tokens := response.output_tokens or 0) < MAX_TOKENS_WITH_THINKING:
                self.server_limit = max(self.server_limit, tokens)
        if response.prompt_tokens and self.plan.candidate.client.endpoint:
            self.prompt_tokens[item.instance.prompt] = response.prompt_tokens

    def observe_verdict(self, call: ModelCall, item: PlannedInstance) -> None:
        """Note whether a judge's new verdict is valid. An invalid one counts unless the judge is asked once more."""
        if (judge := call.handle) in self.working_judges:
            return
        if not (fault := self._find_fault(call)):
            self.working_judges.add(judge)
            return
        its_calls = (one for one in item.list_calls(self.responses.journal) if one.handle is judge)
        if all(one.request.trial <= call.request.trial for one in its_calls):
            self.invalid_verdicts[judge][fault] += 1
            self.failed_rubrics[judge] = item.benchmark.rubric

    def _find_fault(self, call: ModelCall) -> str:
        return call.find_fault(self.responses.journal[call.key]) if call.find_fault else ""

    def find_reason(self, unfinished_judges: Container[ModelHandle], is_final: bool) -> InputError | None:
        """Return the error with which the run should stop, if any. `is_final` says that nothing more will arrive."""
        if problem := self._find_probability_problem(is_final):
            return InputError(f"{self.plan.candidate.name} {problem}.")
        served = {judge.name: [name] for judge in self.plan.judges if (name := self.responses.served.get(judge))}
        if problem := next(find_duplicate_judges(served), "") or self._find_cut_prompts():
            return InputError(problem)
        for judge, causes in self.invalid_verdicts.items():
            has_failed = judge not in self.working_judges and causes.total() >= MAX_INVALID_VERDICTS
            if has_failed and judge in unfinished_judges:
                return InputError(describe_failed_judge(judge.name, causes, self.failed_rubrics[judge]))
        for max_tokens, count in self.out_of_tokens.items():
            if count > self.enough_tokens[max_tokens] and (is_final or count >= MAX_OUT_OF_TOKENS):
                return InputError(self._describe_out_of_tokens(max_tokens))
        return None

    def _find_cut_prompts(self) -> str:
        """Return the error for a candidate whose server cuts prompts, if it is time to check that."""
        if len(self.prompt_tokens) < self.next_cut_check:
            return ""
        self.next_cut_check = 2 * len(self.prompt_tokens)
        count = count_truncated_prompts(list(self.prompt_tokens.items()))
        return describe_cut_prompts(self.plan.candidate.name, count, is_judge=False) if count else ""

    def _find_probability_problem(self, is_final: bool) -> str:
        """Return why the candidate cannot give probabilities and what to do, or "" if it may."""
        if self.thinks_first:
            return (
                "thinks before it answers, so its first token is not an option's letter. "
                "Switch that off with --param, or leave out --probabilities"
            )
        tolerated = 1 if is_final else MAX_WITHOUT_PROBABILITIES
        if not self.has_probabilities[True] and self.has_probabilities[False] >= tolerated:
            return "gave no probabilities. Leave out --probabilities and --threshold"
        return ""

    def _describe_out_of_tokens(self, max_tokens: int) -> str:
        name = self.plan.candidate.name
        if self.server_limit:
            return (
                f"{name} is still thinking after {self.server_limit:,} tokens, and its server has no room for more. "
                "Raise the server's context, shorten the notes with --truncate, or switch thinking off with --param."
            )
        hint = f"Give it more with --max-tokens, such as {max(GENEROUS_MAX_TOKENS, 2 * max_tokens)}."
        if max_tokens < GENEROUS_MAX_TOKENS and not self.plan.options.max_tokens:
            hint = f"That limit is HELM's or the scenario's. Pass --reasoning for {GENEROUS_MAX_TOKENS:,} tokens."
        return f"{name} spends its token budget ({max_tokens:,}) on thinking, and gives no answer. {hint}"
