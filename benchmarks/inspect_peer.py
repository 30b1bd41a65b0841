"""Inspect on the output of `minimed prompts`, with its display off."""

import os
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match

prompts, url = sys.argv[1:]
os.environ |= {"STANDIN_API_KEY": "none", "STANDIN_BASE_URL": url}
samples = json_dataset(str(Path(prompts).resolve()), FieldSpec(input="prompt", target="reference"))
(log,) = inspect_ai.eval(
    inspect_ai.Task(samples, scorer=match("exact")),
    model="openai-api/standin/candidate",
    max_connections=16,
    max_tokens=1,
    temperature=0,
    display="none",
    log_dir="out",
)
assert log.results.completed_samples == len(samples)
