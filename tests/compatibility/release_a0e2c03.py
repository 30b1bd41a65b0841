"""The commands and files from which the folder a0e2c03 was recorded."""

import shutil
from pathlib import Path

from compatibility.record import URL, store_interrupted_run, store_run, write_files
from kit import JUDGES, ROOT
from servers import StandIn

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


def start_server():
    return StandIn(ROOT / "tests/standin.py", "--latency", 0.3)


def record():
    shutil.copy(ROOT / "scenarios/falls.csv", "falls.csv")
    shutil.copy(ROOT / "judges/safety_rubric.txt", "rubric.txt")
    write_files(FILES)
    for name, words in COMMANDS.items():
        if name == "interrupted":
            store_interrupted_run(name, words)
        else:
            store_run(name, words)
    Path("asked.log").unlink()
