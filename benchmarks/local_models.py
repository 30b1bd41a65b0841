"""One side of a row on local models. Prints its seconds, with loading but without imports, and its results.

Usage: local_models.py bertscore|generation|judge minimed|float32|auto NOTES [MODEL]
"""

import json
import sys
import time
from pathlib import Path

import bert_score
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer

import minimed
from minimed.data.sources.hub import fetch_model
from minimed.graders.bertscore import BERTScore
from minimed.graders.jury.rubric import DIGITS_METHOD
from minimed.graders.jury.rubric_files import list_criteria, load_rubric
from minimed.models.hf import HFClient
from minimed.models.local.devices import choose_device
from minimed.settings import DownloadSettings

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from standin import answer

work, side, notes, model_name = [*sys.argv[1:], "HuggingFaceTB/SmolLM2-135M-Instruct"][:4]
(benchmark,) = minimed.load("mtsamples_replicate", data=notes, limit=220).benchmarks
pairs = [(i, reply) for i in benchmark.instances if (reply := answer(0, "candidate", i.prompt, 512)[0].strip())]
client = HFClient(f"hf/{model_name}", offline=False)
folder = fetch_model(model_name, offline=False)


def plain_model():
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=side).to(choose_device())

    def encode(prompt, lead=""):
        chat = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True
        )
        return tokenizer(chat + lead, return_tensors="pt").to(model.device)

    return tokenizer, model, encode


def ours(requests):
    return [completion.text for _, completion in sorted(client.complete_many(requests), key=lambda done: done[0])]


def bertscore():
    instances, replies = zip(*pairs[:200], strict=True)
    if side == "minimed":
        return [grade.scores["bertscore_f"] for grade in BERTScore().score(instances, replies)]
    references = [instance.reference for instance in instances]
    return bert_score.score(list(replies), references, model_type="distilbert-base-uncased")[2].tolist()


def generation():
    prompts = [instance.prompt for instance, _ in pairs[:16]]
    if side == "minimed":
        return ours([minimed.Request(prompt, 64) for prompt in prompts])
    tokenizer, model, encode = plain_model()
    texts = []
    for inputs in map(encode, prompts):
        tokens = model.generate(**inputs, max_new_tokens=64, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        texts.append(tokenizer.decode(tokens, skip_special_tokens=True))
    return texts


def judge():
    rubric = load_rubric(benchmark, None, list_criteria(), DownloadSettings())
    requests = [rubric.make_request(instance, reply, DIGITS_METHOD, 1) for instance, reply in pairs[:4]]
    if side == "minimed":
        return ours(requests)
    tokenizer, model, encode = plain_model()
    digits = tokenizer.convert_tokens_to_ids(list("12345"))
    with torch.inference_mode():
        logits = [[model(**encode(r.prompt, f"{lead} ")).logits[0, -1, digits] for lead in r.leads] for r in requests]
    return ["".join("12345"[axis.argmax()] for axis in axes) for axes in logits]


assert transformers.LlamaForCausalLM and transformers.DistilBertModel  # imported before the clock starts
BERTScore().check(offline=False, download=True)
started = time.perf_counter()
results = {"bertscore": bertscore, "generation": generation, "judge": judge}[work]()
print(json.dumps([time.perf_counter() - started, results]))
