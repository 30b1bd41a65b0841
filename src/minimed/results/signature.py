"""Build a result's signature: one line that changes whenever something that can change the score does."""

from collections.abc import Sequence

from minimed.formatting import strip_folders
from minimed.graders.jury.jury import JUDGE_MAX_TOKENS
from minimed.graders.jury.rubric import DIGITS_METHOD
from minimed.store.options import list_recorded_options
from minimed.store.parameters import format_parameters
from minimed.store.results import ModelSummary
from minimed.types import About
from minimed.version import __version__


def make_signature(
    scenario: str,
    n: int,
    about: About,
    model: ModelSummary,
    judges: Sequence[ModelSummary],
    rubric: str,
    custom_metrics: Sequence[str],
) -> str:
    """Return a result's signature, such as "SCENARIO|data:HASH|n:128|subset:all|...". Empty parts are left out.

    `rubric` is the rubric's label, or "" if no jury graded the result.
    """
    parts: dict[str, object] = {"data": about.data_hash[:12] + (f"@{about.commit[:7]}" if about.commit else ""), "n": n}
    for option in list_recorded_options(about):
        if key := option.fill(option.roles.signature):
            parts[key] = str(option.show()) if option.is_set else option.roles.signature_default
        if key == "prompt":  # an extraction's fields are a part of its prompt
            parts["fields"] = about.extraction and about.extraction.hash[:8]
    parts |= {
        "combine": about.combine,
        "chunk": about.chunk,
        "model": make_model_signature(model),
        "decoding": _format_decoding(about, model),
        "jury": make_jury_signature(judges) if rubric else None,
        "rubric": rubric,
        "metrics": ",".join(custom_metrics),
        "minimed": __version__,
    }
    return "|".join([scenario, *(f"{key}:{value}" for key, value in parts.items() if value)])


def _format_decoding(about: About, model: ModelSummary) -> str:
    """Return the decoding settings that the model really had, after any changes that its server required.

    If minimed set no token limit, as for imported responses, the model chose its own settings.
    """
    if not about.max_tokens:
        return "its-own"
    settings = {
        "temperature": "default" if "temperature" in model.adapted else 0,
        "max_tokens": model.budget(about.max_tokens),
        **format_parameters(about.parameters),
        **({"json_schema": "true"} if about.json_schema else {}),
    }
    return ",".join(f"{name}={value}" for name, value in settings.items())


def make_model_signature(model: ModelSummary) -> str:
    """Return the model's name, followed in parentheses by any different names that its server reported."""
    # llama.cpp names a model by its path, whose folders may be private. Only the file's name is kept.
    served = map(strip_folders, model.served)
    others = [name for name in served if not model.name.endswith(f"/{name}")]
    return model.name + (f"({'+'.join(others)})" if others else "")


def make_jury_signature(judges: Sequence[ModelSummary]) -> str:
    """Return the judges' signatures in one string, which does not depend on the order of the judges."""
    return ",".join(sorted(map(_make_judge_signature, judges)))


def _make_judge_signature(judge: ModelSummary) -> str:
    """Return a judge's model signature, followed by each of its settings that is not the default."""
    text = make_model_signature(judge)
    if judge.method == DIGITS_METHOD:  # its grades are the likeliest digits, rather than written as JSON
        text += "[digits]"
    if "temperature" in judge.adapted:
        text += "[temperature=default]"
    if judge.max_tokens != JUDGE_MAX_TOKENS:
        text += f"[max_tokens={judge.max_tokens}]"
    return text
