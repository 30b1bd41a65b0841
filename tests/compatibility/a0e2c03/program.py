"""A program that follows this release's user docs. It uses every public name, and must never need a change."""

import json
from pathlib import Path

import minimed
from minimed import (
    CLEAR,
    SHCBMT,
    Benchmark,
    Client,
    Completion,
    IncompleteRun,
    InputError,
    Instance,
    Metric,
    MinimedError,
    MTSamplesProcedures,
    MTSamplesReplicate,
    Request,
    Run,
    Scenario,
    SHCSequoia,
    Suite,
    __version__,
    compare,
    evaluate,
    load,
    score,
)

VERDICT = json.dumps({axis: {"score": 4, "explanation": "Fine."} for axis in ("accuracy", "completeness", "clarity")})


class Echo:
    """The three members, beside others of its own that minimed must leave alone."""

    name, endpoint = "own/echo", ""
    batch_size = "large"

    def complete(self, request):
        assert isinstance(request, Request)
        return Completion(request.prompt[-1])

    def close(self):
        raise AssertionError("the caller closes its own client")


class Judge(Client):
    name, endpoint = "own/judge", ""

    def complete(self, request):
        return Completion(VERDICT)


class Length(Metric):
    name = "length"

    def __init__(self):
        self.scores = []

    def score(self, instances, replies):
        self.scores += [{"length": len(reply)} for reply in replies]
        return self.scores[-len(replies) :]


class Letters(Scenario):
    def load(self, data, skip_bad_rows=False):
        instances = [Instance(str(n), f"Note {n}. Say {'AB'[n % 2]}", "A") for n in range(4)]
        return Benchmark("letters", instances, choices={"A": "yes", "B": "no"})


suite = load(Letters())
assert isinstance(suite, Suite) and isinstance(__version__, str)
assert (len(suite), suite[1].id, suite[1].input, suite[1].reference) == (4, "1", suite[1].prompt, "A")

steps = []
run = evaluate(suite, Echo(), metrics=["exact_match", Length()], out="echo", progress=lambda *step: steps.append(step))
assert isinstance(run, Run) and Run.open("echo").results == run.results and run.folder == Path("echo")
assert (4, 4) in [(done, total) for _, done, total in steps] and run.summary.complete
(result,) = run.results
assert [result.metrics[name].mean for name in ("exact_match", "answer_match", "length")] == [0.5, 0.5, 1]
assert (result.scenario, result.n, result.choice.majority, result.statuses["ok"]) == ("letters", 4, 1, 4)
assert (run.instances[0].response, run.instances[0].scores["exact_match"]) == ("A", 1)

comparison = compare(run, evaluate(suite, lambda prompt: "A"), metric="exact_match")
(pair,) = comparison.comparisons
assert (pair.difference, pair.wins, pair.ties, pair.losses) == (0.5, 2, 2, 0)
assert len(comparison.leaderboard) == 2 and comparison.conclusions

note = "Sore knee.\nFINDINGS: Swollen.\nPLAN: Rest and ice."
assert MTSamplesProcedures().parse(note).input == "Sore knee."
assert MTSamplesReplicate().parse("Sore knee.") == "no_header"
plans = Benchmark("plans", [MTSamplesReplicate().parse(note)])
graded = score(evaluate(plans, "baseline/copy", metrics="rouge"), judges=[Judge()], metrics=["jury"])
assert (graded.results[0].metrics["jury"].mean, list(graded.instances[0].verdicts)) == (4, ["own/judge"])

assert SHCBMT().parse([{"prompt": "Fever?", "context": "None.", "label": "no"}])[0].reference == "B"
assert SHCSequoia().parse([{"question": "Refer?", "context": "Frail.", "label": "A"}])[0].reference == "A"
assert CLEAR("homelessness").parse([{"text": "In a shelter.", "result_human": 1}])[0].reference == "A"

for model, expected in (("nobody/nothing", InputError), (lambda prompt: str(1 / ("3" not in prompt)), IncompleteRun)):
    try:
        minimed.evaluate(suite, model)
    except MinimedError as error:
        assert isinstance(error, expected)
    else:
        raise AssertionError("no error")
print("The program ran.")
