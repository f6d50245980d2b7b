"""The keywords that say how a generation draws its tokens, and when it ends."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from troupe import _core
from troupe._errors import InputError

_SEED_BITS = 64


class Sampling(TypedDict, total=False):
    """The keywords of Generator.generate()."""

    max_tokens: int | None
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    logit_bias: Mapping[int, float] | None
    allowed_ids: Iterable[int] | None
    seed: int | None
    stop_ids: Iterable[int] | None
    timeout: float | None


def generate_options(
    sampling: Sampling, max_tokens: int, stop_ids: list[int]
) -> _core.GenerateOptions:
    """The last two stand in for keywords that are missing or None."""
    options = _core.GenerateOptions()
    options.max_tokens = max_tokens
    options.stop_ids = stop_ids
    options.seed = secrets.randbits(_SEED_BITS)
    if unknown := sampling.keys() - Sampling.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if (seed := sampling.get("seed")) is not None and not 0 <= seed < 2**_SEED_BITS:
        raise InputError(f"the seed is {seed}, not a number of {_SEED_BITS} bits from 0 up")

    given: dict[str, Any] = {name: value for name, value in sampling.items() if value is not None}
    if "timeout" in given:
        options.set_timeout(given.pop("timeout"))
    if "allowed_ids" in given:
        options.allow_only(list(given.pop("allowed_ids")))
    if "stop_ids" in given:
        options.stop_ids = list(given.pop("stop_ids"))
    options.logit_bias = dict(given.pop("logit_bias", {}))
    for name, value in given.items():
        setattr(options, name, value)
    return options
