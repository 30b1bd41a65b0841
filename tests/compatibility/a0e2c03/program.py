"""A program written against this release. It uses every public name, and must never need a change."""

import dataclasses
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

AXES = ("accuracy", "completeness", "clarity")
VERDICT = "{" + ", ".join(f'"{axis}": {{"score": 4, "explanation": "Fine."}}' for axis in AXES) + "}"


class Echo:
    """The three members, beside others of its own that minimed must leave alone."""

    name, endpoint = "own/echo", ""
    batch_size = "large"

    def __init__(self):
        self.seen = set()

    def complete(self, request):
        self.seen.add(request)
        return Completion(request.prompt[-1], "ok", "Hmm.", False, "echo-1", 3, ())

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
        instances = [Instance(str(n), f"Note {n}. Say {'AB'[n % 2]}", "A", (0, 6), "PLAN", n) for n in range(4)]
        return Benchmark("letters", instances, {"A": "yes", "B": "no"})


echo = Echo()
assert isinstance(echo, Client) and isinstance(Length(), Metric) and isinstance(SHCBMT(), Scenario)
assert Request("Hello", 5, ()).key == "5e8eb0e3837e0b06418b8beb787b9d6717e8466ff997d2e07c6858fe6ebabc4e"
assert len({Instance("1", "Hello", "A"), Instance("1", "Hello", "A"), Completion("A")}) == 2

suite = load(Letters())
assert isinstance(suite, Suite) and (len(suite), suite[1].input, suite[1].leaked) == (4, "Note 1", False)
(loaded,) = suite.benchmarks
about = dataclasses.replace(loaded.about, max_tokens=3)
again = Suite([Benchmark(loaded.name, suite.instances, loaded.choices, about, {})])

steps = []
run = evaluate(again, echo, metrics=["exact_match", Length()], out="echo", progress=lambda *step: steps.append(step))
assert isinstance(run, Run) and run == Run.open("echo") and run.folder == Path("echo")
assert echo.seen == {Request(instance.prompt, 3) for instance in suite} and ("own/echo", 4, 4) in steps
(result,) = run.results
assert {name: e.mean for name, e in result.metrics.items()} == {"exact_match": 0.5, "answer_match": 0.5, "length": 1}
assert (result.n, result.about.private, result.choice.majority, result.slices["section:PLAN"].n) == (4, True, 1, 4)
assert (run.summary.model.served, run.summary.version) == (("echo-1",), __version__)
record = run.instances[0]
assert (record.response, record.thinking, record.answer, record.instance.input) == ("A", "Hmm.", "A", "Note 0")
assert record.completion.text == "A"

comparison = compare(run, evaluate(suite, lambda prompt: "A"), metric="exact_match")
(pair,) = comparison.comparisons
assert (pair.difference, pair.wins, pair.verdict) == (0.5, 2, "too_close")
assert (comparison.leaderboard[0].mean, len(comparison.conclusions)) == (1, 1)

note = "Sore knee.\nFINDINGS: Swollen.\nPLAN: Rest and ice."
assert MTSamplesProcedures().parse(note).input == "Sore knee."
assert MTSamplesReplicate().parse("Sore knee.") == "no_header"
plans = Benchmark("plans", [MTSamplesReplicate().parse(note, "knee")])
graded = score(evaluate(plans, "baseline/copy", metrics="rouge"), judges=[Judge()], metrics=["jury"])
assert graded.instances[0].verdicts["own/judge"].scores == dict.fromkeys(AXES, 4)
assert (graded.results[0].jury.judges[0].distribution, graded.instances[0].fallback) == ((0, 0, 0, 3, 0), "")

assert SHCBMT().parse([{"prompt": "Fever?", "context": "None.", "label": "no"}])[0].reference == "B"
assert SHCSequoia().parse([{"question": "Refer?", "context": "Frail.", "label": "A"}])[0].id == "1"
assert CLEAR("homelessness").parse([{"text": "In a shelter.", "result_human": 1}])[0].reference == "A"

for model, expected in (("nobody/nothing", InputError), (lambda prompt: str(1 / ("3" not in prompt)), IncompleteRun)):
    try:
        minimed.evaluate(suite, model)
    except MinimedError as error:
        assert isinstance(error, expected)
    else:
        raise AssertionError("no error")
print("The program ran.")
