"""A program written against this release. It uses every public name, and must never need a change."""

import dataclasses
import inspect
import json
import re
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
    Retry,
    Run,
    Scenario,
    Score,
    SHCSequoia,
    Suite,
    __version__,
    audit,
    calibrate,
    compare,
    evaluate,
    load,
    score,
    write_report,
)
from minimed.clients.remote import RemoteClient
from minimed.metrics.metric import RunMetric, share
from minimed.scenarios.rows import RowScenario

AXES = ("accuracy", "completeness", "clarity")


def require(thing, members):
    """Each of these can still be read."""
    missing = [name for name in members.split() if not hasattr(thing, name)]
    assert not missing, f"{type(thing).__name__} has lost {missing}"


class Screener(Client):
    """Asks for one retry, and then gives probabilities."""

    name, endpoint = "own/screener", ""

    def __init__(self):
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        if len(self.requests) == 1:
            raise Retry(after=0)
        yes = 0.8 if "fell" in request.prompt else 0.3
        shares = {"A": yes, "B": 1 - yes}
        return Completion(max(shares, key=shares.get), prompt_tokens=10, output_tokens=1, probabilities=(shares,))


class Short(Metric):
    name, declares = "short", (Score("short", scale=(0, 1), higher_is_better=True, proportion=True),)

    def score(self, instances, replies):
        return [{"short": len(reply) < 2} for reply in replies]


class Wards(Scenario):
    def load(self, data, skip_bad_rows=False):
        instances = [
            Instance(
                str(n),
                f"Patient {n} {('fell', 'slept')[n % 2]}.",
                "AB"[n % 2],
                options={"A": "yes", "B": "no"},
                tags={"sex": "FM"[n // 12], "bed": str(n // 2)},
            )
            for n in range(24)
        ]
        return Benchmark("wards", instances, {"A": "yes", "B": "no"}, system="Be brief.")


# Probabilities, groups, cost, several models and the gate.
suite, screener = load(Wards(), by=["sex"], cluster="bed"), Screener()
assert isinstance(suite, Suite) and (suite[0].cluster, suite[0].truth, suite[0].label) == ("0", "A", "")
assert (suite.benchmarks[0].classes, suite.benchmarks[0].positive) == (("A", "B"), "A")
options = {"probabilities": True, "params": {"seed": 1}, "prices": {"own/screener": (1e5, 0)}, "concurrency": 1}
trivial, run = evaluate(suite, ["baseline/majority", screener], metrics=[Short()], out="both", **options)
assert screener.requests[0] == Request(
    suite[0].prompt, 1, continuations=("A", "B"), system="Be brief.", parameters={"seed": 1}
)
assert isinstance(run, Run) and run == Run.open(run.folder) and run.summary.version == __version__
(result,) = run.results
assert (result.main.name, result.metrics["short"].mean, result.choice.auroc.mean) == ("exact_match", 1, 1)
assert (result.choice.screening.ppv.mean, result.slices["sex=F"].n, result.clusters) == (1, 12, 12)
assert list(result.figures)[-4:] == ["sensitivity", "specificity", "ppv", "auroc"]
assert (run.summary.model.usage.cost, run.instances[0].probabilities["A"]) == (24, 0.8)
assert [notice.text for notice in result.notices] == list(result.warnings) != []
assert list(run.to_pandas()["sex"])[:1] == ["F"] and len(run.to_dataset()) == len(suite.to_dataset()) == 24

comparison = compare(trivial, run, metric="specificity", require_no_worse=0.1)
assert comparison.passed and comparison.gate[0].verdict == "pass" and comparison.comparisons[0].difference == 1
assert write_report([trivial, run], "page.html", include_private_text=True) == Path("page.html")
assert "own/screener" in write_report(run, out="table.md").read_text()

# A jury, its audit and its calibration.
notes = [MTSamplesReplicate().parse(f"Knee {n}.\nPLAN: Take {n + 1} mg and rest.", str(n)) for n in range(24)]
plans = Benchmark("plans", notes)


def judge(prompt):
    reference, reply = (re.search(rf"<{tag}>\n(.*)\n</{tag}>", prompt, re.DOTALL)[1] for tag in ("reference", "reply"))
    return json.dumps({axis: {"score": 5 if reply == reference else 2, "explanation": "So."} for axis in AXES})


audited = audit(plans, judges=[judge], limit=12)
assert {finding.verdict for finding in audited.checks} == {"pass"} and audited.instances == 12
Path("replies.csv").write_text("id,response\n" + "".join(f"{n},Rest.\n" for n in range(24)))
graded = score(plans, predictions="replies.csv", judges=judge, metrics="jury")
Path("ratings.csv").write_text(f"id,{','.join(AXES)}\n" + "".join(f"{n},3,3,3\n" for n in range(20)))
calibration = calibrate(graded, ratings="ratings.csv")
assert (calibration.results[0].jury.mean, calibration.results[0].corrected.mean) == (2, 3)
assert all("<table>" in shown._repr_html_() for shown in (run, comparison, audited, calibration))


# The classes that the architecture page extends.
class Falls(RowScenario):
    name, fields, note, answer = "falls", ("note",), "note", "fell"
    template = "Did the patient fall? {note}\nA. Yes\nB. No"
    choices, labels = {"A": "yes", "B": "no"}, {"yes": "A", "no": "B"}


class Shouted(SHCBMT):
    def drop(self, row):
        return "padding" if row.cells["context"] == "-" else ""

    def values(self, row, counter):
        return {**row.cells, "context": row.cells["context"].upper()}


class Refusal(RunMetric):
    name = "refusal"
    declares = (share("refused", proportion=True, higher_is_better=False),)

    def score(self, instances, replies):
        return [{"refused": float(reply.startswith("I cannot"))} for reply in replies]


Path("falls.csv").write_text("note,fell\nFound on the floor.,yes\nSlept well.,no\n")
(falls,) = evaluate(Falls(), lambda prompt: "A", data="falls.csv", metrics=[Refusal()]).results
assert (falls.metrics["exact_match"].mean, falls.metrics["refused"].mean) == (0.5, 0)
rows = [{"prompt": "Fever?", "context": context, "label": "no"} for context in ("None.", "-")]
assert [instance.input for instance in Shouted().parse(rows)] == ["NONE."]
assert RemoteClient.__abstractmethods__ == {"messages", "post", "read"}

# Every field and member.
DESCRIBED = "name pin credit caveats criteria helm_rubric positive group part load from_records describe parse template"
for scenario in (SHCBMT(), SHCSequoia(), CLEAR("homelessness")):
    require(scenario, DESCRIBED + " fields note answer id_column other_columns optional_columns choices labels")
    require(scenario, "labels_in_words stems drop values reference instance fault arrange asked cluster_of")
for scenario in (MTSamplesProcedures(), MTSamplesReplicate()):
    require(scenario, DESCRIBED + " slot headers cut_at helm_files")
require(suite[0], "id prompt reference span section helm_position options tags cluster label truth input leaked")
require(suite.benchmarks[0], "name instances choices about dropped system recipe")
require(result.about, "data_hash private seal commit source credit caveats numbered group part funnel warnings")
require(result.about, "subset limit truncate truncated by cluster prompt_hash max_tokens system_hash parameters")
require(result.about, "metrics classes positive criteria rubric rubric_is_yaml helm_rubric checks")
assert dataclasses.replace(result.about, limit=3).limit == 3
require(screener.requests[0], "prompt max_tokens leads continuations system parameters messages key")
require(Completion(""), "text status thinking cut model prompt_tokens adapted output_tokens seconds date starved")
require(Score("x"), "name scale higher_is_better proportion kind prominence method")
require(run.summary, "format complete results means model judges problems warnings notices folder is_audit headlines")
require(run.summary, "conditions_of")
require(run.summary.model, "name endpoint served adapted received from_folder from_cache short_reads outdated missing")
require(run.summary.model, "method max_tokens usage price dates undated budget")
require(result, "scenario n signature statuses choices own_metrics conditions jury declared graded_by groups_by title")
require(result.notices[0], "rank opening figure ending text")
require(result.choice, "majority unparsed macro_f1 accuracy_by_class confusion brier off_options screening_by_group")
require(graded.results[0].jury, "signature rubric fallbacks judges agreement length_correlation axes scale floor")
require(graded.instances[0], "scenario id prompt reference response status scores verdicts answer error thinking cut")
require(graded.instances[0], "bertscore_cut model adapted span section helm_position options tags cluster label")
require(graded.instances[0], "positive off_options input_tokens output_tokens cost truth instance completion grades")
require(graded.instances[0], "fallback")
require(comparison, "comparisons means leaderboard warnings conclusions gate")
require(
    comparison.comparisons[0], "scenario metric n ci p p_holm test a b wins ties losses detectable verdict reversed"
)
require(comparison.leaderboard[0], "scenario metric run n mean ci screening cost_per_1000 median_seconds")
require(comparison.gate[0], "scenario metric margin difference ci sentence")
require(audited, "format scenario jury rubric conclusions warnings judges folder of graders")
require(audited.checks[0], "check judge n difference ci")
require(calibration, "format comparisons conclusions warnings")
require(calibration.results[0], "scenario run n rated raters humans weight axes warnings")

LOADING = "data subset limit truncate skip_bad_rows cluster offline progress"
JUDGING = (
    f"{LOADING} base_url judges judge_base_url jury rubric prices concurrency timeout patience out no_cache ask_again "
    "floor_rejected allow_hosts"
)
for function, names in {
    load: f"scenario {LOADING} by",
    audit: f"scenario {JUDGING}",
    score: f"source predictions {JUDGING} by metrics",
    evaluate: f"scenario model {JUDGING} by metrics reasoning max_tokens probabilities system params",
}.items():
    assert set(names.split()) <= inspect.signature(function).parameters.keys()

for model, expected in (("nobody/nothing", InputError), (lambda prompt: str(1 / ("3" not in prompt)), IncompleteRun)):
    try:
        minimed.evaluate(plans, model, metrics="rouge")
    except MinimedError as error:
        assert isinstance(error, expected)
    else:
        raise AssertionError("no error")
print("The program ran.")
