import pytest

from minimed.models.local.decoding import PLAIN_ATTENTION_MODEL_TYPES, DecodingConfig, decode
from minimed.models.local.devices import run_in_batches


@pytest.mark.parametrize(
    ("kind", "window"), [*((kind, None) for kind in PLAIN_ATTENTION_MODEL_TYPES), ("mistral", 4), ("gemma2", 4)]
)
@pytest.mark.parametrize(("shared", "budget"), [(0, 8), (10, 8), (10, 1)])
@pytest.mark.slow
def test_decoding_many_prompts_equals_generate_for_each_kind_of_model(kind, window, shared, budget):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 20, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": window}
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, initializer_range=0.5)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    prefix = torch.randint(4, 20, (1, shared))
    prompts = [torch.cat([prefix, torch.randint(4, 20, (1, 1 + n % 9))], 1) for n in range(40)]
    options = {"max_new_tokens": budget, "do_sample": False, "eos_token_id": 3, "pad_token_id": 0}
    expected = [model.generate(prompt, **options)[0, prompt.shape[1] :].tolist() for prompt in prompts]
    ours = dict(decode(model, [prompt[0].tolist() for prompt in prompts], DecodingConfig(budget, {3}, [5, 7])))
    assert [ours[n].tokens[: len(tokens)] for n, tokens in enumerate(expected)] == expected
    for n, prompt in enumerate(prompts):
        assert ours[n].first_token_probabilities == pytest.approx(
            model(prompt).logits[0, -1].softmax(-1)[[5, 7]].tolist(), abs=1e-4
        )


@pytest.mark.parametrize("message", ["CUDA out of memory.", "Invalid buffer size: 19.20 GiB"])
def test_batches_are_of_like_length_and_shrink_when_memory_runs_out(message):
    tried = []

    def compute(batch):
        tried.append(batch)
        if len(batch) > 2:
            raise RuntimeError(message)
        return [-index for index in batch]

    assert dict(run_in_batches([9, 10, 8, 10], 40, compute)) == {0: 0, 1: -1, 2: -2, 3: -3}
    assert tried == [[1, 3, 0, 2], [1, 3], [0, 2]]


def test_phi_3s_replies_do_not_depend_on_a_long_prompt_in_their_batch():
    import torch
    import transformers

    torch.manual_seed(0)
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
    sizes = {"vocab_size": 20, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    lengths = {"original_max_position_embeddings": 16, "max_position_embeddings": 64}
    config = transformers.Phi3Config(
        **sizes, **lengths, num_attention_heads=4, rope_parameters=rope, pad_token_id=0, initializer_range=0.5
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    prompts = [torch.randint(4, 20, (length,)).tolist() for length in (6, 7, 8, 30)]
    together = dict(decode(model, prompts, DecodingConfig(6, {3})))
    assert [together[n] for n in range(4)] == [
        next(decode(model, [prompt], DecodingConfig(6, {3})))[1] for prompt in prompts
    ]


@pytest.mark.parametrize("window", [None, 64])
def test_a_temperature_draws_from_the_models_own_distribution_whatever_the_batch(window):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 8, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "sliding_window": window}
    model = transformers.MistralForCausalLM(transformers.MistralConfig(**sizes, **heads, initializer_range=0.5)).eval()
    expected = (model(torch.tensor([[4, 5]])).logits[0, -1] / 2).softmax(-1).tolist()
    draws = [next(decode(model, [[4, 5]], DecodingConfig(1, {3}, [], 2.0, seed)))[1].tokens[0] for seed in range(600)]
    assert [draws.count(token) / 600 for token in range(8)] == pytest.approx(expected, abs=0.05)
    prompts, goal = [[4, 5], [6], [7, 7, 4]], DecodingConfig(6, set(), [], 2.0)
    together = dict(decode(model, prompts, goal))
    assert [together[n] for n in range(3)] == [next(decode(model, [prompt], goal))[1] for prompt in prompts]
