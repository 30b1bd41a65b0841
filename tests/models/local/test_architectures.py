"""Tiny models with random weights, of each family that needs its own handling."""

import json
import math
from pathlib import Path

import pytest
import torch
import transformers
from kit import notes_folder, records
from safetensors.torch import load_file, save_file
from tiny import TEMPLATE, edit_json, make_tokenizer, reciting

from minimed.models.hf import HFClient
from minimed.models.local.model import LocalModel
from minimed.types import Request

WORDS = "1 2 3 the plan is safe and clear score".split()
PROMPT, LEADS, DIGITS = "the plan is safe and the plan is clear", ("safe score is", "clear score"), ("1", "2", "3")
COMMON = {"vocab_size": 32, "hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3, "pad_token_id": 0}
ATTENTION = COMMON | {"intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
MAMBA2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 4}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "head_dim": 16, "linear_num_key_heads": 2}
LINEAR |= {"linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
VISION = {"model_type": "pixtral", "hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1}
FAMILIES = {
    "llama": ATTENTION,
    "mistral": ATTENTION | {"sliding_window": 4},
    "mamba": COMMON | {"state_size": 4},
    "mamba2": COMMON | {"num_heads": 4, "head_dim": 16, "state_size": 4, "n_groups": 1, "chunk_size": 4},
    "falcon_mamba": COMMON | {"state_size": 4},
    "rwkv": COMMON,
    "recurrent_gemma": ATTENTION | {"num_hidden_layers": 3, "lru_width": 32},
    "jamba": ATTENTION | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "num_experts_per_tok": 1},
    "bamba": ATTENTION | MAMBA2 | {"attn_layer_indices": [1]},
    "granitemoehybrid": ATTENTION | MAMBA2 | {"layer_types": ["mamba", "attention"], "num_local_experts": 2},
    "lfm2": ATTENTION | {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": ATTENTION | LINEAR,
    "mistral3": {
        "text_config": ATTENTION | {"model_type": "mistral"},
        "vision_config": VISION,
        "image_token_index": 31,
    },
}
PLAIN = ("llama", "mistral", "mistral3")


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr("minimed.models.local.devices.choose_device", lambda: "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    yield
    LocalModel.unload()


def build(family, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family] | changes)
    kind = transformers.AutoModelForImageTextToText if family == "mistral3" else transformers.AutoModelForCausalLM
    model = kind.from_config(config).eval()
    model.save_pretrained(family), make_tokenizer(WORDS).save_pretrained(family)
    return model


def make_client(folder):
    return HFClient(f"hf/{folder}", offline=True)


def judge(folder, prompt=PROMPT):
    return make_client(folder).complete(Request(prompt, 1, LEADS, continuations=DIGITS))


def assert_equals_a_plain_forward_pass(completion, model):
    tokenizer = make_tokenizer(WORDS)
    for lead, ours in zip(LEADS, completion.probabilities, strict=True):
        tokens = tokenizer.encode(f"{PROMPT}<|stop|><|reply|>{lead}", return_tensors="pt")
        expected = model(tokens, use_cache=False).logits[0, -1].log_softmax(-1)
        assert list(map(math.log, ours.values())) == pytest.approx(
            expected[tokenizer.convert_tokens_to_ids(list(DIGITS))].tolist(), abs=1e-4
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_a_judges_probabilities_equal_a_plain_forward_pass(family):
    model = build(family)
    assert_equals_a_plain_forward_pass(judge(family), model)
    with LocalModel.load(Path(family), family) as loaded:
        assert loaded.has_plain_cache == (family in PLAIN)


def test_a_model_that_also_reads_images_writes_text():
    build("mistral3")
    assert make_client("mistral3").complete(Request(PROMPT, 3)).output_tokens > 0


class OnAppleGpu(torch.Tensor):
    """A tensor that, like one on MPS, cannot give a float64 result until it has been moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        result = super().__torch_function__(function, types, arguments, options or {})
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(result, torch.Tensor) and result.dtype == torch.float64:
                raise TypeError("MPS does not support float64")
        return result


@pytest.mark.parametrize("family", ["llama", "mistral", "lfm2"])
def test_nothing_creates_a_float64_tensor_on_the_models_device(family):
    build(family)
    outputs = []
    with LocalModel.load(Path(family), family) as loaded:
        loaded.model.lm_head.register_forward_hook(
            lambda *call: outputs.append(call[2].as_subclass(OnAppleGpu)) or outputs[-1]
        )
    assert judge(family).probabilities
    sampled = Request(PROMPT, 2, continuations=DIGITS, parameters={"temperature": 0.7})
    assert make_client(family).complete(sampled).probabilities
    with pytest.raises(TypeError, match="MPS"):
        outputs[-1][0].double()


def test_a_judges_prompt_that_does_not_fit_in_memory_fails_alone(cli, monkeypatch):
    def run_out_of_memory(self, tokens):
        if tokens.numel() > 600:
            raise RuntimeError("MPS backend out of memory")
        return embed(self, tokens)

    embed = torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", run_out_of_memory)
    reciting("judge", list("12345"))
    Path(notes_folder(5), "note-000.txt").write_text("word " * 700 + "PLAN: Rest.")
    words = ["--data", "notes", "--model", "baseline/copy", "--judge", "hf/judge", "--metrics", "jury", "--out", "r"]
    assert "1 response missing: one prompt does not fit" in cli("run", "mtsamples_replicate", *words, code=3).err
    assert [bool(record["verdicts"]) for record in records("r")] == [False, True, True, True, True]


def test_a_chat_template_in_the_processors_file_is_applied():
    build("llama")
    expected = judge("llama")
    LocalModel.unload()
    Path("llama/chat_template.jinja").unlink()
    Path("llama/chat_template.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    assert judge("llama") == expected


def test_a_chat_template_gets_the_same_date_on_every_day():
    build("llama")
    Path("llama/chat_template.jinja").write_text("Today is {{ strftime_now('%d %b %Y') }}. " + TEMPLATE)
    with LocalModel.load(Path("llama"), "llama") as loaded:
        assert loaded.render(Request("Fever?", 1).messages).startswith("Today is 01 Jan 2025. Fever?")


def test_yarn_lengthens_the_context():
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16, "rope_theta": 1e4}
    build("llama", max_position_embeddings=16, rope_parameters=rope)
    assert [judge("llama", "plan " * length).status for length in (50, 70)] == ["ok", "too_long"]


def test_weights_in_fp8_are_unpacked():
    model = build("llama")
    weights = load_file("llama/model.safetensors")
    for name, parameter in model.named_parameters():
        if name.endswith("_proj.weight"):
            weights[name] = (parameter.data * 2).to(torch.float8_e4m3fn)
            weights[f"{name}_scale_inv"] = torch.full((2, 2), 0.5)
            parameter.data = weights[name].float() / 2
    save_file(weights, "llama/model.safetensors", {"format": "pt"})
    edit_json("llama/config.json", quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]})
    assert_equals_a_plain_forward_pass(judge("llama"), model)
