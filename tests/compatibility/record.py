"""Stores, with a released minimed, what every later one must open. Never run it again on a folder that exists.

git archive COMMIT src fixtures | tar -x -C RELEASE
PYTHONPATH=RELEASE/src:tests python tests/compatibility/record.py tests/compatibility/COMMIT
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from kit import COMMAND, FIXTURES, JUDGES, ROOT
from servers import StandIn

# The cache is keyed by endpoint. Reached through a proxy on loopback, this one stays the same on any port.
URL = "http://models.test/v1"
CANDIDATE = ["--model", "openai/candidate", "--base-url", URL]
GRADED = ["--metrics", "jury,rouge"]
DATA = ["--data", "fixtures"]
LOCAL = ["--model", "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "--judge", "hf/google/flan-t5-small"]
OWN_FILES = ["--jury", "jury.yaml", "--allow-host", "models.test", "--allow-host", "127.0.0.1"]
COMMANDS = {
    "judged": ["run", "mtsamples_procedures", "shc_sequoia", "clear", *DATA, *CANDIDATE, *JUDGES, *GRADED],
    "interrupted": ["run", "mtsamples_replicate", *DATA, *CANDIDATE, *JUDGES, *GRADED, "--no-cache"],
    "rescored": ["score", "runs/judged", "--judge", "openai/judge-4", "--base-url", URL, *GRADED, "--no-cache"],
    "function": ["run", "shc_bmt", *DATA, "--model", "own.py", "--metrics", "own.py"],
    "baseline": ["run", "shc_bmt", *DATA, "--model", "baseline/majority"],
    "imported": ["score", "advice.yaml", "--predictions", "replies.csv", *OWN_FILES],
    "scenario_files": ["run", "falls.yaml", "advice.yaml", *CANDIDATE, *OWN_FILES],
    "local": ["run", "mtsamples_procedures", *DATA, "--limit", "2", "--max-tokens", "8", *GRADED, *LOCAL],
}
FILES = {
    "jury.yaml": f"format: 1\njudges:\n  - {{model: openai/judge-1, base_url: '{URL}', max_tokens: 900}}\n",
    "falls.yaml": "table: falls.csv\nlabel: fell\nchoices: {A: yes, B: no}\n"
    "prompt: |-\n  Did the patient fall? {note}\n  A. Yes\n  B. No\n",
    "advice.yaml": "format: 1\ntable: falls.csv\nreference: advice\nmetrics: [jury, rouge]\nrubric: rubric.txt\n"
    "max_tokens: 128\nprompt: 'Give the next steps on {ward}. {note}'\n",
    "replies.csv": "id,response\n" + "".join(f"{n},Review in {n} hours. [case 0000000{n}]\n" for n in range(1, 7)),
    "own.py": 'from pathlib import Path\n\n\ndef model(prompt):\n    Path("asked.log").touch()\n'
    '    return "B" if "No " in prompt else "Yes"\n\n\ndef metric(instance, reply):\n    return {"size": len(reply)}\n',
}


def interrupt(words):
    before = set(Path("runs").iterdir())
    with subprocess.Popen([*COMMAND, *words, "--concurrency", "1"]) as process:
        while sum(len(p.read_bytes().splitlines()) for f in new_folders(before) for p in f.glob("journal.jsonl")) < 6:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def new_folders(before):
    return set(Path("runs").iterdir()) - before


def record(target):
    (target / "runs").mkdir(parents=True)
    os.chdir(target)
    Path("fixtures").symlink_to(FIXTURES)
    shutil.copy(ROOT / "scenarios/falls.csv", "falls.csv")
    shutil.copy(ROOT / "judges/safety_rubric.txt", "rubric.txt")
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name, words in COMMANDS.items():
        before = set(Path("runs").iterdir())
        if name == "interrupted":
            interrupt(words)
        else:
            subprocess.run([*COMMAND, *words], check=True)
        # A test puts the folder back under its default name, which the same command must find again.
        (folder,) = new_folders(before)
        Path("runs", f"{name}.name").write_text(folder.name)
        folder.rename(Path("runs", name))
    for leftover in [Path("fixtures"), Path("asked.log"), *Path().rglob(".*")]:
        leftover.unlink()


if __name__ == "__main__":
    server = StandIn(ROOT / "tests/standin.py", "--latency", 0.3)
    os.environ |= {"MINIMED_CACHE": "cache", "http_proxy": server.url.removesuffix("/v1")}
    try:
        record(Path(sys.argv[1]).resolve())
    finally:
        server.stop()
