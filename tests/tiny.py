"""Real transformers models, small enough to build in a test."""

import json
from itertools import pairwise
from pathlib import Path

TEMPLATE = (
    "{% for m in messages %}{{ m.content }}<|stop|>{% endfor %}{% if add_generation_prompt %}<|reply|>{% endif %}"
)


def make_tokenizer(tokens, special=()):
    import tokenizers
    import transformers

    words = dict.fromkeys(["<unk>", "<eos>", "<|stop|>", "<|reply|>", *tokens])
    vocabulary = {word: number for number, word in enumerate(words)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = tokenizers.pre_tokenizers.WhitespaceSplit(), tokenizers.decoders.Fuse()
    core.add_special_tokens(["<eos>", "<|stop|>", "<|reply|>", *special])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>", chat_template=TEMPLATE)


def reciting(folder, tokens, special=(), then="<eos>", **config):
    """A model that answers any prompt with these tokens, and goes on with `then`.

    Only its chat template says that <|stop|> ends a turn.
    """
    import torch
    import transformers

    tokenizer = make_tokenizer(tokens, special)
    vocabulary = tokenizer.get_vocab()
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.MistralForCausalLM(
        transformers.MistralConfig(vocab_size=32, num_key_value_heads=2, eos_token_id=1, **sizes, **config)
    )
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        model.model.embed_tokens.weight.copy_(torch.eye(32))
        for before, after in pairwise(["<|reply|>", *tokens, then]):
            model.lm_head.weight[vocabulary[after], vocabulary[before]] = 2
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return f"hf/{folder}"


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))
