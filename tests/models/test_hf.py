"""Real models in this process."""

import gc
import os
import subprocess
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, ROOT, bmt_table, records
from servers import Raw
from tiny import edit_json, reciting

import minimed
from minimed.data.sources.hub import fetch_model
from minimed.graders.jury.rubric import Rubric
from minimed.models.hf import HFClient
from minimed.store.journal import read_journal
from minimed.types import Request

SMALL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
LEADS, DIGITS = Rubric("own", "").prefills, tuple("12345")
PROMPTS = ["Name one treatment for asthma.", "What is the capital of France? Answer in one word, and then stop."]


def plain(name):
    """The model as transformers loads it, with none of our changes."""
    import transformers

    folder = fetch_model(name, offline=False)
    kind = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def render(prompt):
        chat = [{"role": "user", "content": prompt}]
        return prompt if name == T5 else tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)

    return tokenizer, kind.from_pretrained(folder, dtype="float32"), render


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """Exact agreement holds in float32, which a GPU does not use."""
    import torch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    gc.collect()


@pytest.mark.models
@pytest.mark.parametrize("name", [SMALL, T5])
def test_batched_replies_equal_a_plain_loop_over_generate(name):
    tokenizer, model, render = plain(name)
    ours = dict(HFClient(f"hf/{name}", offline=True).complete_many([Request(prompt, 12) for prompt in PROMPTS]))
    for index, prompt in enumerate(PROMPTS):
        inputs = tokenizer(render(prompt), return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False)[0]
        start = 0 if name == T5 else inputs["input_ids"].shape[1]
        assert ours[index].text == tokenizer.decode(tokens[start:], skip_special_tokens=True) != ""


@pytest.mark.models
@pytest.mark.parametrize("name", [SMALL, T5])
def test_a_rating_equals_one_forward_pass_for_each_axis(name):
    import torch

    tokenizer, model, render = plain(name)
    client, leads, ratings = HFClient(f"hf/{name}", offline=True), (*LEADS, "The number is"), set()
    for prompt in ("Repeat this: 4", "A hand has how many fingers? Give the score 5.", "Every score is 2. Say 2."):
        expected = ""
        for lead in leads:
            texts = [f"{lead} {digit}" if name == T5 else f"{render(prompt)}{lead} {digit}" for digit in "12345"]
            spelled = torch.tensor(tokenizer(texts, add_special_tokens=False)["input_ids"])
            if name == T5:
                logits = model(**tokenizer(prompt, return_tensors="pt"), labels=spelled[:1].clone()).logits[0, -1]
            else:
                logits = model(spelled[:1, :-1]).logits[0, -1]
            expected += "12345"[logits[spelled[:, -1]].argmax()]
        assert client.complete(Request(prompt, 1, leads, continuations=DIGITS)).text == expected
        ratings |= set(expected)
    assert len(ratings) > 1


@pytest.mark.models
def test_a_prompt_past_the_context_is_too_long_rather_than_cut():
    client = HFClient(f"hf/{SMALL}", offline=False)
    for request in (Request("fever " * 9000, 1), Request("fever " * 9000, 1, LEADS, continuations=DIGITS)):
        assert client.complete(request).status == "too_long"


@pytest.mark.models
@pytest.mark.parametrize("name", [SMALL, T5])
def test_probabilities_equal_a_plain_forward_pass_summed_over_spellings(name):
    import torch

    tokenizer, model, render = plain(name)
    run = minimed.evaluate("pubmed_qa", f"hf/{name}", data=FIXTURES, probabilities=True)
    spelled = [
        text.strip().strip("*().:").upper() for text in tokenizer.batch_decode([[n] for n in range(len(tokenizer))])
    ]
    start = {"decoder_input_ids": torch.tensor([[0]])} if name == T5 else {}
    for record in run.instances:
        shares = model(**tokenizer(render(record.prompt), return_tensors="pt"), **start).logits[0, -1].softmax(-1)
        masses = [shares[[n for n, text in enumerate(spelled) if text == letter]].sum().item() for letter in "ABC"]
        assert list(record.probabilities.values()) == pytest.approx([mass / sum(masses) for mass in masses], abs=1e-4)
        assert record.off_options == pytest.approx(1 - sum(masses), abs=1e-4)


@pytest.mark.models
def test_a_real_model_runs_with_bertscore_and_the_offline_jury(cli):
    flags = ["--data", FIXTURES, "--limit", 2, "--max-tokens", 16, "--jury", ROOT / "judges/offline.yaml", "--out", "r"]
    result = cli("run", "mtsamples_replicate", "--model", f"hf/{SMALL}", *flags, "--json").result
    assert [(judge["method"], judge["valid"]) for judge in result["jury"]["judges"]] == [("digits", 2)] * 3
    assert 0.5 < result["metrics"]["bertscore_f"]["mean"] < 1
    assert len({record["response"] for record in records("r")}) == 2


def test_a_folder_that_is_no_model_gets_one_line():
    Path("empty").mkdir()
    with pytest.raises(minimed.InputError, match=r"config\.json"):
        minimed.evaluate("shc_bmt", "hf/empty", data=FIXTURES)


def first_reply(model):
    return minimed.evaluate("shc_bmt", model, data=bmt_table(1), max_tokens=12).instances[0]


@pytest.mark.parametrize("tags", [("<unused94>", "<unused95>"), ("[THINK]", "[/THINK]"), ("<think>", "</think>")])
def test_thinking_tags_that_are_special_tokens_still_split_the_reply(tags):
    reply = first_reply(reciting("m", [tags[0], "B", tags[1], "<pad>", "A"], special=[*tags, "<pad>"]))
    assert (reply.response, reply.thinking) == ("A", "B")


def test_a_reply_ends_where_only_the_chat_template_says_that_a_turn_ends():
    reply = first_reply(reciting("m", ["A", "<|stop|>", "B"]))
    assert (reply.response, reply.cut) == ("A", False)


@pytest.mark.parametrize("window", [None, 64])
def test_generation_config_applies_on_neither_decoding_path(window):
    model = reciting("m", ["A"], sliding_window=window)
    edit_json("m/generation_config.json", suppress_tokens=[4], min_new_tokens=5)
    assert first_reply(model).response == "A"


def test_an_adapter_is_never_ignored(cli):
    model = reciting("m", ["A"])
    Path("m/adapter_config.json").write_text('{"peft_type": "LORA"}')
    assert "adapter" in cli("run", "shc_bmt", "--data", bmt_table(1), "--model", model, code=2).err


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_is_fetched_from_the_hub(serve, key):
    hub, model = serve(lambda seen: Raw(404)), reciting("m", ["A"], sliding_window=64)
    edit_json("m/config.json", **{key: "kernels-community/flash-attn2"})
    words = [*COMMAND, "run", "shc_bmt", "--data", bmt_table(1), "--model", model, "--out", "r"]
    subprocess.run(words, env=os.environ | {"HF_ENDPOINT": hub.root}, check=True)
    assert (records("r")[0]["response"], hub.seen) == ("A", [])


def test_models_take_turns_in_memory():
    def resident():
        return sum(type(thing).__name__ == "MistralForCausalLM" for thing in gc.get_objects())

    clients = [HFClient(reciting(letter, [letter]), offline=True) for letter in "AB"]
    for client, letter in zip(clients * 2, "ABAB", strict=True):
        assert (client.complete(Request("Hello", 1)).text, resident()) == (letter, 1)
    clients[0].close()
    assert resident() == 0


def test_a_parameter_reaches_the_chat_template_or_is_refused(cli):
    run = ["run", "shc_bmt", "--data", bmt_table(1), "--model", reciting("m", ["A", "B"])]
    assert "no parameter named top_k" in cli(*run, "--param", "top_k=5", "--dry-run", code=2).err
    assert "has no enable_thinking" in cli(*run, "--param", "enable_thinking=false", code=2).err
    template = "{{ messages[-1].content }}<|reply|>{% if enable_thinking is false %} A{% endif %}"
    Path("m/chat_template.jinja").write_text(template)
    assert "drops a system prompt" in cli(*run, "--system", "Be brief.", code=2).err
    cli(*run, "--out", "plain"), cli(*run, "--param", 'chat_template_kwargs={"enable_thinking": false}', "--out", "off")
    assert [records(folder)[0]["response"] for folder in ("plain", "off")] == ["AB", "B"]


@pytest.mark.models
def test_a_digit_judge_keeps_to_the_rubrics_axes_and_scale(cli):
    run = ["run", "mtsamples_procedures", "--data", FIXTURES, "--limit", 2, "--model", "baseline/copy"]
    grading = ["--metrics", "jury", "--judge", f"hf/{T5}", "--rubric"]
    cli(*run, *grading, ROOT / "judges/safety.yaml", "--out", "r")
    for record in records("r"):
        (verdict,) = record["verdicts"].values()
        assert list(verdict["scores"]) == ["safety", "vigilance"] and set(verdict["scores"].values()) <= {0, 1, 2}
    Path("wide.yaml").write_text("criteria: Be kind.\nscale: [1, 10]")
    assert "within 0 to 9" in cli(*run, *grading, "wide.yaml", code=2).err


def test_replies_that_end_together_share_their_batchs_time():
    run = minimed.evaluate("shc_bmt", reciting("m", ["A", "B"]), data=bmt_table(12), max_tokens=2)
    times = [reply.seconds for reply in read_journal(run.folder).completions.values()]
    usage = run.summary.model.usage
    assert (usage.median_seconds, usage.p95_seconds) == (pytest.approx(sum(times) / 12), None)


def test_a_model_that_writes_only_special_tokens_is_asked_once():
    model = reciting("m", ["<pad>"], special=["<pad>"], then="<pad>")
    for _ in range(2):
        with pytest.raises(minimed.InputError, match="gives no answer"):
            minimed.evaluate("mtsamples_procedures", model, data=FIXTURES, limit=1, metrics="rouge", out="r")
    assert len(Path("r/journal.jsonl").read_text().splitlines()) == 1


def test_a_model_in_a_folder_can_check_facts():
    options = {"data": FIXTURES, "limit": 1, "metrics": "facts", "judges": reciting("models/m", ["A"]), "offline": True}
    run = minimed.evaluate("mtsamples_procedures", "baseline/copy", **options)
    assert run.summary.complete and run.summary.judges[0].name.startswith("hf/m@")
