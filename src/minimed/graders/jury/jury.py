"""Read the list of judges and the choice of rubric, from the command's flags and from a jury file."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from minimed.data.config import StrictModel, parse_config
from minimed.data.plugins import is_plugin
from minimed.data.text import MB, read_text
from minimed.errors import InputError
from minimed.option_parsers import parse_headers
from minimed.options import Options
from minimed.settings import Model

log = logging.getLogger("minimed")

JUDGE_MAX_TOKENS = 4096


@dataclass(frozen=True)
class JudgeConfig:
    """The settings of one judge, whether it was named with `--judge` or in a jury file."""

    model: Model
    base_url: str | None = None
    api_key_env: str | None = None  # the name of the environment variable that holds the API key
    max_tokens: int = JUDGE_MAX_TOKENS
    concurrency: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # the environment variable of each


class JudgeSpec(StrictModel):
    """The schema of one entry under `judges` in a jury file."""

    model: str
    base_url: str | None = None
    # The pattern also rejects most API keys that are pasted here by mistake, and the error does not show them.
    api_key_env: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    max_tokens: Annotated[int, Field(gt=0)] = JUDGE_MAX_TOKENS
    concurrency: Annotated[int, Field(gt=0)] | None = None
    headers: Any = None  # in any form that `--header` and its keyword take


class JurySpec(StrictModel):
    """The schema of a jury file. A judge may be written as just its model's name."""

    judges: list[Annotated[JudgeSpec, BeforeValidator(lambda j: {"model": j} if isinstance(j, str) else j)]] = Field(
        min_length=1
    )
    rubric: str | None = None


def read_jury(options: Options) -> tuple[list[JudgeConfig], str | Path | None]:
    """Return each judge's config, and the choice of rubric: "helm", a file's path, or None for the default.

    `--judge` adds to the jury file's judges, and `--rubric` replaces its rubric. If a judge's `api_key_env` names an
    unset variable, this raises InputError, except in a dry run, which only logs a warning.
    """
    configs, rubric = [], options.rubric
    if path := options.jury:
        spec = parse_config(read_text(path, MB)[0], path, JurySpec, JudgeSpec)
        for judge in spec.judges:
            if is_plugin(judge.model):
                raise InputError(f"{path}: a jury file runs no code. Name a Python judge with --judge.")
            if judge.api_key_env and judge.api_key_env not in os.environ:
                message = f"{path}: the `api_key_env` of {judge.model.partition('@')[0]} is not set. Set that variable."
                if not options.dry_run:
                    raise InputError(message)
                log.warning(message)
            headers = parse_headers(judge.headers or {}, f"{path}: `headers`")
            configs.append(JudgeConfig(**judge.model_dump(exclude={"headers"}), headers=headers))
        if spec.rubric and not rubric:
            rubric = "helm" if spec.rubric == "helm" else path.parent / spec.rubric
    return [*configs, *map(JudgeConfig, options.judges)], rubric
