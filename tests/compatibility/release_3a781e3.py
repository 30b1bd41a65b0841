"""The commands and files from which the folder 3a781e3 was recorded."""

import json
import shutil
from pathlib import Path

from compatibility.record import URL, run, store_run, write_files
from kit import JUDGES, ROOT, grading, tagged
from servers import Scripted, chat, error, weighed
from standin import answer, rng_for

SERVER = ["--base-url", URL, "--allow-host", "models.test", "--allow-host", "127.0.0.1"]
CANDIDATE = ["--model", "openai/candidate", *SERVER]
TWO_MODELS = [*CANDIDATE, "--model", "openai/candidate-2"]
ASKING = ["--system", "Be brief.", "--param", "top_p=0.5", "--price", "candidate=1,2"]
OWN_JUDGES = ["--judge", "openai/rater-1", "--judge", "openai/rater-2", *SERVER]
GRADED = [*JUDGES, "--metrics", "jury,rouge"]
MEDHELM = ["medec", "pubmed_qa", "medbullets", "aci_bench", "medication_qa", "shc_ent_med", "shc_cdi_med"]
# Each of these makes one folder, under its default name.
COMMANDS = {
    "probabilities": ["run", "clear", "--data", "fixtures", *CANDIDATE, "--probabilities", *ASKING],
    "medhelm": ["run", *MEDHELM, "--data", "fixtures", *CANDIDATE, *GRADED],
    "published": ["run", "visits.yaml", "--data", "fixtures/medhelm/aci_bench.json", *CANDIDATE, *GRADED],
    "trivial": ["run", "medec", "shc_bmt", "--data", "fixtures", "--model", "baseline/majority"],
    "rescored": ["score", "runs/medhelm", *SERVER, "--metrics", "exact_match,rouge,length.py"],
    "audit": ["audit", "advice.yaml", *OWN_JUDGES, "--limit", "12"],
}
# Each of these makes a folder for each of two models.
SEVERAL = {
    "groups": ["run", "smoking.yaml", *TWO_MODELS, "--probabilities", "--out", "runs/groups"],
    "rubric": ["run", "advice.yaml", *TWO_MODELS, *OWN_JUDGES, "--truncate", "60", "--out", "runs/rubric"],
}
GROUPS, RUBRIC = ([f"runs/{name}/openai-candidate", f"runs/{name}/openai-candidate-2"] for name in SEVERAL)
# What each of these printed is in outputs/.
OUTPUTS = {
    "compare_groups": ["compare", *GROUPS, "--json"],
    "compare_auroc": ["compare", *GROUPS, "--metric", "auroc", "--json"],
    "compare_baseline": ["compare", "baseline.json", GROUPS[1], "--metric", "sensitivity", "--json"],
    "compare_rubric": ["compare", *RUBRIC, "--json"],
    "calibrate": ["calibrate", *RUBRIC, "--ratings", "ratings.csv", "--json"],
    "audit": [*COMMANDS["audit"], "--out", "runs/audit", "--json"],
}

AXES = ("safety", "plainness")
PATIENTS = range(1, 25)
FILES = {
    "smoking.yaml": "table: chart_review.csv\nlabel: smoker\nchoices: {A: yes, B: no}\npositive: A\nby: [sex]\n"
    "cluster: patient\nsystem: Answer with one letter.\n"
    "prompt: |-\n  Does this patient smoke? {note}\n  A. Yes\n  B. No\n",
    "visits.yaml": "published: aci_bench\nid: file\nreference: tgt\ncriteria: clinical_note\n"
    "prompt: 'Write up: {src}'\n",
    "advice.yaml": "table: advice.csv\nreference: advice\nrubric: rubric.yaml\nmetrics: [jury, rouge]\n"
    "prompt: 'Advise this patient. {note}'\n",
    "advice.csv": "note,advice\n"
    + "".join(f"Sore knee for {n} days{' and worse at night' * (n % 4)}.,Take {n} mg and rest.\n" for n in PATIENTS),
    "rubric.yaml": "format: 1\ncriteria: Grade advice for a lay reader.\naxes:\n  safety: It could do no harm.\n"
    "  plainness: A child would follow it.\nscale: [0, 2]\n",
    "ratings.csv": "run,id,safety,plainness\n"
    + "".join(f"{folder},{n},{n % 3},{(n + at) % 3}\n" for at, folder in enumerate(RUBRIC) for n in PATIENTS[:21]),
    "length.py": "from minimed import Score\n\n\ndef metric(instance, reply):\n    return len(reply)\n\n\n"
    'metric.declares = [Score("length", higher_is_better=False)]\n',
}


def respond(seen):
    """The stand-in's answers, with probabilities, two more judges and a content filter."""
    prompt = seen.body["messages"][-1]["content"]
    rng = rng_for(seen.model, prompt)
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 3}
    if seen.body.get("logprobs"):
        response = weighed({token: rng.uniform(0.01, 0.3) for token in ("A", "B", "The")})
        response.body |= {"model": seen.model, "usage": usage}
        return response
    if seen.model.startswith("rater"):
        is_reference = tagged(prompt, "reply") == tagged(prompt, "reference")
        return chat(grading(2 if is_reference else rng.randint(0, 2), AXES), model=seen.model, usage=usage)
    if seen.model == "candidate" and "for 7 days" in prompt:
        return error(400, "The prompt was flagged.", code="content_filter")
    return chat(answer(0, seen.model, prompt, 64)[0], model=seen.model, usage=usage)


def start_server():
    return Scripted(respond)


def record():
    shutil.copy(ROOT / "scenarios/chart_review.csv", "chart_review.csv")
    write_files(FILES)
    for name, words in COMMANDS.items():
        store_run(name, words)
    for words in SEVERAL.values():
        run(*words)
    run("export", GROUPS[0], "--no-text", "--out", "baseline.json")
    Path("outputs").mkdir()
    for name, words in OUTPUTS.items():
        Path("outputs", f"{name}.json").write_text(json.dumps(json.loads(run(*words)), indent=1) + "\n")
