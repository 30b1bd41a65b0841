"""What the row on probabilities is measured against: lm_eval, llama-server and a plain forward pass."""

import json
import shlex
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LETTERS = ["A", "B", "C"]


def lm_eval_command(environment, prompts):
    """It lacks only the batch size."""
    task = {
        "task": "same_prompts",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(prompts)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_target": "reference",
        "doc_to_choice": LETTERS,
        "target_delimiter": "",
        "metric_list": [{"metric": "acc"}],
    }
    Path("tasks").mkdir(exist_ok=True)
    Path("tasks/same_prompts.yaml").write_text(json.dumps(task))
    model = ["--model", "hf", "--model_args", f"pretrained={MODEL},dtype=float32", "--device", "cpu"]
    tasks = ["--tasks", task["task"], "--include_path", "tasks", "--apply_chat_template"]
    return [environment / "bin/lm_eval", *model, *tasks, "--batch_size"]


@contextmanager
def llama_server(command):
    """A new one each time, since it remembers the prompts that it has read."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*shlex.split(command), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_ready(port):
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _is_ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False


def plain_probabilities(prompts):
    """For each prompt, by one forward pass of transformers."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    spelled = [
        text.strip().strip("*().:").upper() for text in tokenizer.batch_decode(torch.arange(len(tokenizer))[:, None])
    ]
    tokens = [[token for token, text in enumerate(spelled) if text == letter] for letter in LETTERS]
    for prompt in prompts:
        chat = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        with torch.inference_mode():
            shares = model(**inputs).logits[0, -1].double().softmax(-1)
        masses = [float(shares[spellings].sum()) for spellings in tokens]
        yield {letter: mass / sum(masses) for letter, mass in zip(LETTERS, masses, strict=True)}
