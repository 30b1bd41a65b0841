"""minimed beside its peers. Run it with `./dev bench`; docs/speed.md describes each row."""

import argparse
import csv
import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median

from browsing import browsed
from peers import environment, promptfoo
from probability_peers import MODEL, llama_server, lm_eval_command, plain_probabilities

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))

from servers import StandIn  # noqa: E402
from standin import rng_for  # noqa: E402

JURY = [*(word for n in (1, 2, 3) for word in ("--judge", f"openai/judge-{n}")), "--metrics", "jury,rouge"]
ROWS = {}


def row(function):
    ROWS[function.__name__] = function
    return function


def seconds(*command, watch=lambda process: None):
    """The time of a whole process."""
    started = time.perf_counter()
    with Path("log").open("w") as log, subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process:
        watch(process)
    if process.returncode:
        sys.exit(f"{command} failed:\n{Path('log').read_text()[-3000:]}")
    return time.perf_counter() - started


def cold(*command, **options):
    for folder in ("out", "cache"):
        shutil.rmtree(folder, ignore_errors=True)
    return seconds(*command, **options)


def cpu_and_megabytes(*command):
    """The CPU seconds and the peak resident memory of a process. Linux only."""
    used = []

    def watch(process):
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        used.extend([usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6])

    cold(*command, watch=watch)
    return used


def medians(*trials):
    """The trials take turns, so that a busy machine slows them alike."""
    return medians_of(lambda: [trial() for trial in trials])


def medians_of(one_round):
    rounds = [one_round() for _ in range(OPTIONS.repeats)]
    print("  each round, in seconds:", [[round(value, 2) for value in values] for values in rounds], file=sys.stderr)
    return [median(values) for values in zip(*rounds, strict=True)]


def report(work, ours, peer, figure, met):
    print(f"| {work} | {ours} | {peer} | {figure} | {'met' if met else 'MISSED'} |", flush=True)


def faster(work, ours, peer, name, target):
    report(
        work,
        f"{ours:.2f} s",
        f"{name}: {peer:.2f} s",
        f"{peer / ours:.1f}x faster (target {target}x)",
        peer > target * ours,
    )


@contextmanager
def candidate(*flags):
    server = StandIn(OPTIONS.reference / "tools/standin.py", *flags, "--lifetime", 7200)
    try:
        yield server.url, ["--model", "openai/candidate", "--base-url", server.url, "--out", "out"]
    finally:
        server.stop()


def table(name, rows, characters):
    dice = random.Random(0)
    words = ["Patient", "denies", "fever;", "ANC", "≥", "500", "after", "graft,", "stable.", "Plan", "reviewed.\n"]
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["question", "context", "label"])
        for _ in range(rows):
            writer.writerow(
                ["Refer?", " ".join(dice.choices(words, k=characters // 4))[:characters], dice.choice("AB")]
            )
    return ["shc_sequoia_med", "--data", name]


def time_beside_helm(work, ours, theirs, target):
    """Report our command's time beside HELM's, with the number of threads that is fastest for HELM."""
    best = min((1, 4, 16), key=lambda threads: cold(*theirs, "--threads", threads))
    times = medians(lambda: cold(*ours), lambda: cold(*theirs, "--threads", best))
    faster(work, *times, f"HELM, --threads {best}", target)


@row
def helm():
    names = ["mtsamples_procedures", "mtsamples_replicate"]
    with candidate() as (url, model):
        ours = [MINIMED, "run", *names, "--data", OPTIONS.reference / "data", "--subset", "helm", *model, *JURY]
        script = [environment(OPTIONS.peers, "helm") / "bin/python", OPTIONS.reference / "tools/helm_offline.py"]
        theirs = [*script, *names, "--base-url", url, "--out", "out"]
        time_beside_helm("Both MTSamples scenarios, three judges, ROUGE", ours, theirs, 5)


@row
def medhelm():
    names = (
        "medcalc_bench mtsamples_replicate medec head_qa medbullets medhelm_med_qa medhelm_med_mcqa aci_bench "
        "mtsamples_procedures medication_qa medi_qa pubmed_qa ehr_sql race_based_med"
    ).split()
    with candidate() as (url, model):
        data = ["--data", OPTIONS.reference / "data", "--subset", "helm", "--limit", 100]
        ours = [MINIMED, "run", *(name.removeprefix("medhelm_") for name in names), *data, *model, *JURY]
        script = [environment(OPTIONS.peers, "helm") / "bin/python", HERE / "helm_peer.py", OPTIONS.reference / "tools"]
        theirs = [*script, *names, "--base-url", url, "--out", "out", "--limit", 100]
        time_beside_helm("The 14 public benchmarks at --limit 100, three judges, ROUGE", ours, theirs, 5)


@row
def large_files():
    for work, write in (("EHRSHOT, 10 million events", "ehrshot"), ("MIMIC-IV-BHC, 270,033 notes", "mimic_bhc")):
        seconds(sys.executable, HERE / "large_files.py", write, "large")
        scenario = {"ehrshot": ["ehrshot:subject=lab_anemia"], "mimic_bhc": ["mimic_bhc", "--metrics", "rouge"]}[write]
        with candidate() as (_, model):
            # The core install lacks pyarrow and tiktoken.
            command = ["env", f"PYTHONPATH={HERE.parent / 'src'}:{HERE.parent / '.venv/helm'}", sys.executable, "-m"]
            command += ["minimed", "run", *scenario, "--data", "large", "--limit", 100, *model]
            took, peak = medians_of(lambda command=command: cpu_and_megabytes(*command))
        report(f"{work}, --limit 100", f"{peak:.0f} MB, {took:.0f} s of CPU", "", "target 2,000 MB", peak <= 2000)
        shutil.rmtree("large")


@row
def inspect():
    data = table("choices.csv", 2000, 500)
    Path("prompts.jsonl").write_bytes(subprocess.check_output([MINIMED, "prompts", *data]))
    with candidate() as (url, model):
        ours = [MINIMED, "run", *data, *model, "--concurrency", 16]
        theirs = [environment(OPTIONS.peers, "inspect") / "bin/python", HERE / "inspect_peer.py", "prompts.jsonl", url]
        times = medians(lambda: cold(*ours), lambda: cold(*theirs))
    faster("2,000 multiple-choice instances", *times, "Inspect", 8)


def smoking_tests(notes):
    """A test file of 10 cases for each note, which passes whatever the model says, and each case's values."""
    values = {"age": [str(age) for age in range(20, 20 + notes)], "amount": [str(n) for n in range(1, 11)]}
    note = "Aged {age}. Her mother smokes {amount} a day."
    scenario = {"choices": {"A": "yes", "B": "no"}, "prompt": "Does the patient smoke? {note}\nA. Yes\nB. No"}
    test = {"notes": [note], "values": values, "expect": "no", "max_failure_rate": 1}
    Path("smoking.tests.yaml").write_text(
        json.dumps({"scenario": scenario, "synthetic": True, "tests": {"family": test}})
    )
    return scenario["prompt"].replace("{note}", note), values


@row
def unit_tests():
    prompt, values = smoking_tests(100)
    with candidate() as (url, model):
        provider = {"id": "openai:chat:candidate", "config": {"apiBaseUrl": url, "apiKey": "none", "max_tokens": 1}}
        config = {
            "prompts": [prompt.replace("{", "{{").replace("}", "}}")],
            "providers": [provider],
            "tests": [{"vars": values, "assert": [{"type": "equals", "value": "B"}]}],
        }
        Path("promptfoo.json").write_text(json.dumps(config))
        quiet = [f"PROMPTFOO_DISABLE_{name}=1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")]
        folders = ["PROMPTFOO_CONFIG_DIR=out", "PROMPTFOO_CACHE_PATH=cache", "PROMPTFOO_FAILED_TEST_EXIT_CODE=0"]
        theirs = [
            "env",
            *quiet,
            *folders,
            promptfoo(OPTIONS.peers),
            "eval",
            "-c",
            "promptfoo.json",
            "-j",
            16,
            "--no-table",
        ]
        ours = [MINIMED, "test", "smoking.tests.yaml", *model, "--concurrency", 16]
        times = medians(lambda: cold(*ours), lambda: cold(*theirs))
        assert re.search(r"\b0 errors", Path("log").read_text()), "promptfoo did not reach the server"
    faster("1,000 test cases", *times, "promptfoo", 3)


@row
def in_pytest():
    smoking_tests(20)
    call = "minimed.run_tests('smoking.tests.yaml', lambda prompt: 'B').assert_passed()"
    Path("test_with.py").write_text(f"import minimed\ndef test():\n    {call}\n")
    Path("test_without.py").write_text("def test():\n    pass\n")
    pytest = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    ours, empty = medians(*(lambda name=name: cold(*pytest, name) for name in ("test_with.py", "test_without.py")))
    figure = f"adds {ours - empty:.2f} s (target 1 s)"
    report(
        "200 cases of a function in pytest", f"{ours:.2f} s", f"an empty test: {empty:.2f} s", figure, ours - empty < 1
    )


@row
def latency():
    with candidate("--latency", 0.5, "--jitter", 0.5) as (_, model):
        data = ["mtsamples_replicate", "--data", OPTIONS.reference / "data"]
        (ours,) = medians(lambda: cold(MINIMED, "run", *data, *model, *JURY, "--concurrency", 16))
    # The candidate is the busiest model, since judges are spared the empty replies.
    prompts = {json.loads(line)["prompt"] for line in Path("out/instances.jsonl").read_bytes().splitlines()}
    limit = sum(0.5 * (1 + 0.5 * rng_for("candidate", prompt).uniform(-1, 1)) for prompt in prompts) / 16
    figure = f"{ours / limit:.2f}x the limit (target 1.2x)"
    report(
        "539 instances, three judges, 0.5 s latency",
        f"{ours:.2f} s",
        f"limit: {limit:.2f} s",
        figure,
        ours <= 1.2 * limit,
    )


@row
def several():
    data = table("choices.csv", 500, 500)
    with candidate("--latency", 0.5) as (_, model):
        one = [MINIMED, "run", *data, *model, "--concurrency", 16]
        more = ["--model", "openai/candidate-2", "--model", "openai/candidate-3"]
        alone, three = medians(lambda: cold(*one), lambda: cold(*one, *more))
    figure = f"{three / alone:.2f}x the time (target 1.25x)"
    work = "Three models on 500 instances, 0.5 s latency"
    report(work, f"{three:.2f} s", f"one model: {alone:.2f} s", figure, three <= 1.25 * alone)


def local(work, *sides):
    """Each side's median seconds, and its last results."""
    results = {}

    def trial(side):
        command = [sys.executable, HERE / "local_models.py", work, side, OPTIONS.reference / "data"]
        took, results[side] = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
        return took

    return medians(*(lambda side=side: trial(side) for side in sides)), results


@row
def bertscore():
    times, results = local("bertscore", "minimed", "float32")
    gap = max(abs(a - b) for a, b in zip(*results.values(), strict=True))
    faster(
        f"BERTScore of 200 pairs (values within {gap:.0e})", *times, "bert_score.score", 1.5 if gap < 1e-4 else math.inf
    )


def equal(results):
    same = sum(a == b for a, b in zip(results["minimed"], results["float32"], strict=True))
    return f"{same} of {len(results['minimed'])} results equal"


@row
def generation():
    (ours, same_precision, default), results = local("generation", "minimed", "float32", "auto")
    faster(f"64 tokens for 16 notes ({equal(results)})", ours, same_precision, "a loop over generate, float32", 1.5)
    faster("The same, against the weights' own precision", ours, default, "a loop over generate, bfloat16", 1.5)


@row
def judge():
    times, results = local("judge", "minimed", "float32")
    faster(f"An hf/ judge on 4 responses ({equal(results)})", *times, "a pass for each axis, float32", 2)


@row
def probabilities():
    data = ["pubmed_qa", "--data", OPTIONS.reference / "data/medhelm", "--limit", "60"]
    Path("prompts.jsonl").write_bytes(subprocess.check_output([MINIMED, "prompts", *data]))
    run = ["run", *data, "--probabilities", "--out", "out", "--model"]
    theirs = lm_eval_command(environment(OPTIONS.peers, "lm_eval"), Path("prompts.jsonl"))
    best = min((1, 4, 16), key=lambda size: cold(*theirs, size))

    def served():
        started = time.perf_counter()
        with llama_server(OPTIONS.llama) as url:
            cold(MINIMED, *run, "openai/smollm2", "--base-url", url)
            return time.perf_counter() - started

    trials = [lambda: cold(*theirs, best), lambda: cold(sys.executable, "-m", "minimed", *run, f"hf/{MODEL}")]
    *llama, peer, ours = medians(served, *trials) if OPTIONS.llama else medians(*trials)
    found = [json.loads(line) for line in Path("out/instances.jsonl").read_bytes().splitlines()]
    pairs = zip(found, plain_probabilities(record["prompt"] for record in found), strict=True)
    gap = max(abs(record["probabilities"][letter] - plain[letter]) for record, plain in pairs for letter in plain)
    work = f"Probabilities for 60 PubMedQA prompts (within {gap:.0e})"
    faster(work, ours, peer, f"lm_eval, --batch_size {best}", 1.8 if gap < 1e-4 else math.inf)
    if llama:
        faster("The same, against a server", ours, *llama, "llama-server", 1)


@row
def startup():
    count = [MINIMED, "count", "mtsamples_replicate", "--data", OPTIONS.reference / "data"]
    commands = ([MINIMED, "--help"], count, [MINIMED.with_name("python"), "-c", "import openai"])
    helped, counted, imported = medians(*(lambda c=c: median(seconds(*c) for _ in range(5)) for c in commands))
    faster("--help", helped, imported, "import openai", 1)
    faster("count on 1,269 notes", counted, imported, "import openai", 1)


def patients(n):
    """A scenario file on n real notes, each made unlike the others, with two groups and three notes to a patient."""
    listed = subprocess.check_output([MINIMED, "prompts", "mtsamples_replicate", "--data", OPTIONS.reference / "data"])
    instances = [json.loads(line) for line in listed.splitlines()]
    with Path(f"patients{n}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["patient", "sex", "note", "plan"])
        for number, instance in zip(range(n), cycle(instances)):
            patient = number // 3
            writer.writerow([patient, "FM"[patient % 2], f"{number}. {instance['prompt']}", instance["reference"]])
    scenario = {"table": file.name, "reference": "plan", "prompt": "{note}", "by": ["sex"], "cluster": "patient"}
    Path(f"patients{n}.yaml").write_text(json.dumps(scenario))
    return f"patients{n}.yaml"


@row
def scale():
    def through(scenario):
        run = [MINIMED, "run", scenario, *model, "--model", "openai/candidate-2", *JURY]
        took, runs = cold(*run), sorted(Path("out").glob("[!.]*/"))
        page = [MINIMED, "report", *runs, "--include-private-text", "--out", "report.html"]
        return took + seconds(*run) + seconds(MINIMED, "compare", *runs) + seconds(*page)

    few, many = patients(539), patients(5390)
    with candidate() as (_, model):
        usual, large = medians(lambda: through(few), lambda: through(many))
    work = "Two models on 5,390 instances, with groups and clusters: run, resume, compare, report"
    figure = f"{large / usual:.1f}x the time (target 11x)"
    report(work, f"{large:.2f} s", f"539: {usual:.2f} s", figure, large <= 11 * usual)


def list_commands(n, url):
    """Each command on n instances, with the Python call that does the same, in an order in which they can run."""
    notes = patients(n)
    smoking_tests(n // 10)
    judges = [f"openai/judge-{number}" for number in (1, 2, 3)]
    server, jury = f"--base-url {url}", " ".join(f"--judge {judge}" for judge in judges)
    keywords = f"base_url={url!r}, judges={judges}"
    for model, folder in (("openai/candidate", f"a{n}"), ("openai/candidate-2", f"b{n}")):
        seconds(MINIMED, "run", notes, "--model", model, "--base-url", url, *JURY, "--out", folder)
    records = [json.loads(line) for line in Path(f"a{n}/instances.jsonl").read_bytes().splitlines()]
    lines = (json.dumps({key: record[key] for key in ("id", "response")}) for record in records)
    Path("predictions.jsonl").write_text("\n".join(lines))
    ratings = (f"{record['id']},{1 + number % 5},3,4\n" for number, record in enumerate(records[:60]))
    Path("ratings.csv").write_text("id,accuracy,completeness,clarity\n" + "".join(ratings))
    grades = json.dumps({key: {"score": 3, "explanation": ""} for key in ["accuracy", "completeness", "clarity"]})
    Path("judge.py").write_text(f"def model(prompt):\n    return {grades!r}\n")  # the stand-in grades only its own text
    return {
        f"count {notes}": f"load({notes!r})",
        f"prompts {notes}": None,
        f"run {notes} --model openai/candidate {server} {jury} --metrics jury,rouge --out out": (
            f"evaluate({notes!r}, 'openai/candidate', {keywords}, metrics='jury,rouge', out='out')"
        ),
        f"score {notes} --predictions predictions.jsonl --metrics rouge --out out": (
            f"score({notes!r}, predictions='predictions.jsonl', metrics='rouge', out='out')"
        ),
        f"test smoking.tests.yaml --model openai/candidate {server} --out out": (
            f"run_tests('smoking.tests.yaml', 'openai/candidate', base_url={url!r}, out='out')"
        ),
        f"audit {notes} --judge judge.py --out out": f"audit({notes!r}, judges='judge.py', out='out')",
        f"compare a{n} b{n}": f"compare('a{n}', 'b{n}')",
        f"report a{n} b{n} --include-private-text --out out/report.html": (
            f"write_report(['a{n}', 'b{n}'], 'out/report.html', include_private_text=True)"
        ),
        f"export a{n} --include-private-text --out out/export.csv": None,
        f"rate a{n} --include-private-text --out out/rate.html": None,
        f"calibrate a{n} --ratings ratings.csv": f"calibrate('a{n}', ratings='ratings.csv')",
        "list .": None,
    }


@row
def commands():
    def time_both(words, call):
        python = [MINIMED.with_name("python"), "-c", f"import minimed; minimed.{call}"]
        return medians(lambda: cold(MINIMED, *words.split()), *([lambda: cold(*python)] if call else []))

    with candidate() as (url, _):
        for n in (100, 3000):
            for words, call in list_commands(n, url).items():
                command, *function = (f"{took:.2f} s" for took in time_both(words, call))
                print(f"| `{words.split()[0]}` on {n:,} instances | {command} | {' '.join(function)} | | |", flush=True)


def abstraction(n):
    """The command that scores n notes of 2,000 characters with 20 fields, two groups and three notes to a patient."""
    dice = random.Random(0)
    kinds = {
        "choice": ({"choices": ["yes", "no"]}, lambda: dice.choice(["yes", "no"])),
        "number": ({"type": "number", "tolerance": 1}, lambda: round(dice.uniform(0, 500), 1)),
        "date": (
            {"type": "date"},
            lambda: f"{dice.randint(1950, 2024)}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}",
        ),
        "text": ({"type": "text"}, lambda: f"diagnosis {dice.randrange(5000)}"),
        "list": ({"type": "list"}, lambda: [f"drug {dice.randrange(2000)}" for _ in range(dice.randint(1, 6))]),
    }
    fields = {f"{kind}{number}": kinds[kind] for number in range(4) for kind in kinds}
    with Path(f"charts{n}.csv").open("w", newline="") as file, Path(f"responses{n}.jsonl").open("w") as responses:
        writer = csv.writer(file)
        writer.writerow(["patient", "sex", "note", *fields])
        for number in range(n):
            truth = {name: draw() if dice.random() < 0.7 else None for name, (_, draw) in fields.items()}
            cells = ["; ".join(value) if isinstance(value, list) else value for value in truth.values()]
            writer.writerow([number // 3, "FM"[number // 3 % 2], f"Note {number}. " + "Seen today. " * 166, *cells])
            answer = {name: truth[name] if dice.random() < 0.85 else draw() for name, (_, draw) in fields.items()}
            print(json.dumps({"id": number + 1, "response": f"```json\n{json.dumps(answer)}\n```"}), file=responses)
    keys = {"table": file.name, "prompt": "{note} {fields}", "blank": "absent", "by": "sex", "cluster": "patient"}
    Path(f"charts{n}.yaml").write_text(
        json.dumps(keys | {"fields": {name: spec for name, (spec, _) in fields.items()}})
    )
    return [MINIMED, "score", f"charts{n}.yaml", "--predictions", responses.name, "--out", "out"]


@row
def extraction():
    few, many = abstraction(2000), abstraction(20_000)
    usual, _, large, peak = medians_of(lambda: cpu_and_megabytes(*few) + cpu_and_megabytes(*many))
    figure = f"{large / usual:.1f}x the time (targets 30 s, 1,000 MB, 11x)"
    met = large <= 30 and peak <= 1000 and large <= 11 * usual
    work = "Scoring 20,000 notes with 20 fields"
    report(work, f"{large:.1f} s of CPU, {peak:.0f} MB", f"2,000: {usual:.1f} s", figure, met)


def registry(n):
    """The command that runs a Python function on n notes of 2,000 characters, ten to a patient."""
    dice = random.Random(0)
    with Path(f"registry{n}.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["mrn", "day", "sex", "note", "smoker"])
        for number in range(n):
            patient, day = number % (n // 10), f"{dice.randint(2000, 2024)}-{dice.randint(1, 12):02}-15"
            habit = "Smokes. " if patient % 3 == 0 and dice.random() < 0.2 else ""
            note = f"Note {number}. {habit}" + "Seen today. " * 166
            writer.writerow([patient, day, "FM"[patient % 2], note, "no" if patient % 3 else "yes"])
    keys = {"table": file.name, "patient": "mrn", "combine": "any", "order": "day", "by": "sex", "label": "smoker"}
    Path(f"registry{n}.yaml").write_text(json.dumps(keys | {"choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}))
    Path("matcher.py").write_text("def model(prompt):\n    return 'A' if 'Smokes' in prompt else 'B'\n")
    return [MINIMED, "run", f"registry{n}.yaml", "--model", "matcher.py", "--out", "out"]


@row
def by_patient():
    few, many = registry(5000), registry(50_000)
    usual, _, large, peak = medians_of(lambda: cpu_and_megabytes(*few) + cpu_and_megabytes(*many))
    figure = f"{large / usual:.1f}x the time (targets 1,000 MB, 10x)"
    met = peak <= 1000 and large <= 10 * usual
    work = "A function on 50,000 notes from 5,000 patients"
    report(work, f"{large:.1f} s of CPU, {peak:.0f} MB", f"5,000 notes: {usual:.1f} s", figure, met)


@row
def filters():
    more = [word for number in range(2, 11) for word in ("--model", f"openai/candidate-{number}")]
    with candidate() as (_, model):
        cold(MINIMED, "run", patients(2000), *model, *more, *JURY)
    written = seconds(MINIMED, "report", *Path("out").glob("[!.]*/"), "--include-private-text", "--out", "report.html")
    opened, slowest = medians_of(lambda: browsed(Path("report.html")))
    beside = f"written in {written:.1f} s, {Path('report.html').stat().st_size / 1e6:.0f} MB, opens in {opened:.2f} s"
    work = "The slowest filter in a report of 10 runs on 2,000 instances"
    report(work, f"{slowest:.3f} s", beside, "target 0.1 s", slowest <= 0.1)


@row
def memory():
    with candidate() as (_, model):
        command = [MINIMED, "run", *table("long.csv", 326, 160_000), *model]
        peak = median(cpu_and_megabytes(*command)[1] for _ in range(OPTIONS.repeats))
    report("Peak memory, 326 prompts of 160,000 characters", f"{peak:.0f} MB", "", "target 400 MB", peak < 400)


@row
def size():
    folders = [MINIMED.parents[1], environment(OPTIONS.peers, "helm")]
    ours, theirs = (int(subprocess.check_output(["du", "-sm", folder]).split()[0]) for folder in folders)
    report(
        "The core install's virtual environment", f"{ours} MiB", f"HELM: {theirs} MiB", "target 450 MiB", ours <= 450
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--reference", default=os.environ.get("MINIMED_REFERENCE"), help="see docs/development.md")
    parser.add_argument("--peers", default=HERE.parent / ".peers", help="where the peers get installed")
    parser.add_argument("--llama", help="a command that starts llama-server on SmolLM2-135M, with absolute paths")
    parser.add_argument("--repeats", type=int, default=3)
    OPTIONS = parser.parse_args()
    if not OPTIONS.reference or set(OPTIONS.rows) - ROWS.keys():
        parser.error("give --reference or set MINIMED_REFERENCE, and name only known rows")
    OPTIONS.reference, OPTIONS.peers = Path(OPTIONS.reference).resolve(), Path(OPTIONS.peers).resolve()
    MINIMED = environment(OPTIONS.peers, "core") / "bin/minimed"
    print("| work | minimed | beside | result | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["MINIMED_CACHE"] = "cache"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or the checkout would be compiled on every start
        os.environ["TIKTOKEN_CACHE_DIR"] = str(OPTIONS.reference / "data/tiktoken")
        for name in OPTIONS.rows:
            ROWS[name]()
