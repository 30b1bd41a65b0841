"""Opt-in, against a server that we did not write. docs/models.md says how to make the model file.

llama-server -m smollm2-135m.gguf --host 127.0.0.1 --port 8080 -c 1024 -np 1
MINIMED_LLAMA_URL=http://127.0.0.1:8080/v1 ./dev test tests/models/test_real_server.py
"""

import os

import pytest
from kit import FIXTURES, records, write_csv

URL = os.environ.get("MINIMED_LLAMA_URL")
SERVER = ["--model", "openai/any-name", "--base-url", URL, "--out", "r", "--json"]
pytestmark = pytest.mark.skipif(not URL, reason="set MINIMED_LLAMA_URL to test against llama.cpp")


def test_llama_cpp_answers_and_names_its_own_model(cli):
    done = cli(
        "run", "mtsamples_replicate", "clear", "--data", FIXTURES, "--metrics", "rouge", "--max-tokens", 32, *SERVER
    )
    assert done.mean("rouge_1") > 0
    assert done.json["model"]["served"][0].endswith(".gguf")


def test_llama_cpps_context_error_is_too_long(cli):
    write_csv("t.csv", [["prompt", "context", "label"], ["Fever?", "Yes.", "A"], ["Fever?", "No fever. " * 9000, "B"]])
    cli("run", "shc_bmt", "--data", "t.csv", *SERVER)
    assert [record["status"] for record in records("r")] == ["ok", "too_long"]
