"""An installation of each peer, and one for minimed's core, made on first use."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REQUIREMENTS = """
from importlib.metadata import requires
print(*(r for r in requires("crfm-helm") if "extra ==" not in r and not r.startswith("torch")), sep="\\n")
"""


def promptfoo(peers):
    """The path of promptfoo's command. It needs `npm` and Node 22 or later on the PATH."""
    command = peers / "promptfoo/node_modules/.bin/promptfoo"
    if not command.exists():
        print(f"Installing promptfoo in {peers}.", file=sys.stderr)
        subprocess.run(
            ["npm", "install", "--prefix", peers / "promptfoo", "promptfoo@0.121"], check=True, stdout=sys.stderr
        )
    return command


def environment(peers, name):
    folder = peers / name

    def install(*words):
        subprocess.run(
            [folder / "bin/python", "-m", "pip", "install", "--quiet", *words], check=True, stdout=sys.stderr
        )

    if not (folder / "ready").exists():
        print(f"Installing {name} in {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        if name == "helm":
            # Without torchvision, which HELM does not use here and which needs a much larger build of torch.
            install("--no-deps", "crfm-helm==0.5.16")
            needs = subprocess.check_output([folder / "bin/python", "-c", REQUIREMENTS], text=True).splitlines()
            install(
                "--no-warn-conflicts",
                "torch==2.13.0",
                *needs,
                "openai",
                "bert-score",
                "openpyxl",
                "python-docx",
                "tiktoken",
                "transformers<5",
            )
        elif name == "inspect":
            install("inspect-ai", "openai")
        elif name == "lm_eval":
            install("torch==2.13.0", "lm_eval[hf]")
        else:
            install(ROOT)
        (folder / "ready").touch()
    elif name == "core":
        install(ROOT)  # the source may have changed
    return folder
