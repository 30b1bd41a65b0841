"""The commands and files from which the folder 7dce956 was recorded."""

import json
import os
import shutil
import time
from pathlib import Path

from compatibility.record import URL, run, store_interrupted_run, write_files
from kit import FIXTURES, grading
from servers import Raw, Scripted, chat, weighed
from standin import rng_for

SERVER = ["--base-url", URL, "--allow-host", "models.test", "--allow-host", "127.0.0.1"]
CANDIDATE = ["--model", "openai/candidate", *SERVER]
SAMPLING = ["--param", "temperature=0.7", "--param", "seed=1"]
GRADED = ["--judge", "openai/judge", "--metrics", "jury,rouge"]
# Each of these is run with `--out runs/NAME`.
COMMANDS = {
    "choice": ["run", "shc_bmt", "--data", "fixtures", *CANDIDATE],
    "extraction": ["run", "wounds.yaml", "--model", "openai/abstractor", *SERVER],
    "trials": ["run", "delirium.yaml", *CANDIDATE, "--trials", "3", *SAMPLING],
    "threshold": ["run", "delirium.yaml", *CANDIDATE, "--probabilities", "--threshold", "0.3", "--prevalence", "0.05"],
    "suite": ["run", "medhelm", "--data", "data", *CANDIDATE, *GRADED, "--limit", "2", "--no-cache"],
    "tests": ["test", "delirium.tests.yaml", *CANDIDATE],
    "interrupted": ["run", "delirium.yaml", "--model", "openai/slow", *SERVER],
}
# Each of these has a file in baselines/.
SCORED = [name for name in COMMANDS if name not in ("tests", "interrupted")]
# The fixtures of the suite. Its other benchmarks are skipped, because they have no data and downloads get a 404.
SUITE = (
    "bmt.csv clear mtsamples_processed medhelm/aci_bench.json medhelm/ehr_sql medhelm/med_qa.jsonl "
    "medhelm/medcalc_bench.csv medhelm/medec.csv medhelm/mimiciv_billing_code medhelm/pubmed_qa.json"
)

SITES, DRESSINGS = ("heel", "sacrum", "shin"), ("foam", "alginate; film", "")
FILES = {
    "delirium.csv": "patient,ward,note,delirium\n"
    + "".join(
        f"P{n // 2},{('east', 'west')[n // 8]},Day {n + 1}: {('alert', 'muddled')[n % 3 == 0]} overnight.,"
        f"{('no', 'yes')[n % 3 == 0]}\n"
        for n in range(16)
    ),
    "delirium.yaml": "table: delirium.csv\nlabel: delirium\nchoices: {A: yes, B: no}\ncluster: patient\nby: [ward]\n"
    "prompt: |-\n  Is the patient delirious? {note}\n  A. Yes\n  B. No\n",
    "delirium.tests.yaml": "scenario: delirium.yaml\nsynthetic: true\ntests:\n"
    "  plain mention:\n    notes: ['She was muddled {when}.']\n    values: {when: [at dusk, all day]}\n"
    "    expect: yes\n"
    "  negation:\n    notes: ['He is not muddled.', 'He is alert.']\n    expect: no\n    max_failure_rate: 0.5\n"
    "  a visitor:\n    notes: ['She is alert.', 'She is muddled.']\n    edit: {append: A cousin came.}\n",
    "wounds.csv": "note,site,width,seen,dressings\n"
    + "".join(
        f"Seen 2024-05-{n + 10}. Ulcer of the {SITES[n % 3]} is {n + 2} wide. Dressed with: {DRESSINGS[n % 3]}.,"
        f"{SITES[n % 3]},{n + 2},2024-05-{n + 10},{DRESSINGS[n % 3]}\n"
        for n in range(9)
    ),
    "wounds.yaml": "table: wounds.csv\nblank: absent\nfields:\n  site: {choices: [heel, sacrum, shin]}\n"
    "  width: {type: number, tolerance: 0.5}\n  seen: date\n  dressings: {type: list, synonyms: {foam: [sponge]}}\n"
    "prompt: |-\n  {note}\n\n  {fields}\n",
}


def copy_suite():
    Path("data").mkdir()
    for source in (FIXTURES / name for name in SUITE.split()):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, Path("data", source.name))


def abstract(prompt):
    """An extraction that never finds a film, and has one width wrong."""
    words = prompt.split()
    width = int(words[7])
    dressings = [name.replace("foam", "sponge") for name in ("foam", "alginate") if name in prompt]
    return json.dumps({"site": words[5], "width": width + (width == 4), "seen": words[1][:-1], "dressings": dressings})


def respond(seen):
    """A model that at times answers in a word or a sentence, which a limit of one token cuts off."""
    prompt = seen.body["messages"][-1]["content"]
    rng = rng_for(seen.model, f"{prompt}{seen.body.get('seed')}")
    about = {"model": seen.model, "usage": {"prompt_tokens": len(prompt) // 4, "completion_tokens": 1}}
    if seen.model == "judge":
        return chat(grading(rng.randint(2, 5)), **about)
    if seen.model == "abstractor":
        return chat(abstract(prompt), **about)
    if seen.body.get("logprobs"):
        yes = rng.uniform(0.1, 0.4) + 0.3 * ("muddled" in prompt)
        response = weighed({"A": yes, "B": 1 - yes})
        response.body |= about
        return response
    is_yes = "muddled" in prompt if "delirious" in prompt else rng.random() < 0.5
    letter, word = ("A", "Yes") if is_yes else ("B", "No")
    # The cases of the unit tests are the only prompts about delirium that name no day.
    is_case = "delirious" in prompt and "Day" not in prompt
    text = letter if is_case else rng.choice([letter, letter, word, f"The answer is {letter}."])
    kept = text.split()[: seen.body["max_tokens"]]
    return chat(" ".join(kept), "length" if len(kept) == seen.body["max_tokens"] else "stop", **about)


def respond_slowly(seen):
    """Leaves time to interrupt the run."""
    time.sleep(0.3 * (seen.model == "slow"))
    return respond(seen)


def start_server():
    return Scripted(respond_slowly)


def record():
    write_files(FILES)
    copy_suite()
    os.environ["MINIMED_GITHUB"] = Scripted(lambda seen: Raw(404)).root
    for name, words in COMMANDS.items():
        if name == "interrupted":
            store_interrupted_run(name, words)
        else:
            run(*words, "--out", f"runs/{name}")
    Path("runs/interrupted.name").unlink()
    shutil.rmtree("data")
    Path("baselines").mkdir()
    for name in SCORED:
        run("export", f"runs/{name}", "--no-text", "--out", f"baselines/{name}.json")
