"""The `split` section of a job file."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ..errors import JobError, suggestion
from .fields import AnyCase, FileName, listed, not_a_switch
from .patterns import groups_of
from .section import Section

KEEP = "keep"
_TRAINING, _VALIDATION, _TEST, _OTHER = range(4)
_ROLES = {r"train(ing|val)?": _TRAINING, r"val(id|idation)?|dev|eval": _VALIDATION, r"test(ing)?": _TEST}


def _role(name: str) -> int:
    return next((role for words, role in _ROLES.items() if re.fullmatch(rf"({words})\d*", name.lower())), _OTHER)


def in_order(names: Iterable[str], shares: Mapping[str, float] | None = None) -> list[str]:
    """Training, validation, test, and then the rest. If none is named for training, the largest of the rest is."""
    ordered = sorted(set(names), key=lambda name: (_role(name), -shares[name] if shares else 0, name))
    first = training_split(ordered)
    return sorted(ordered, key=lambda name: name != first)


def training_split(names: Iterable[str]) -> str | None:
    """The one that is augmented by default, among names that are `in_order`. None if all are held out."""
    return min((name for name in names if _role(name) in (_TRAINING, _OTHER)), key=_role, default=None)


def _whole(shares: dict[str, float]) -> dict[str, float]:
    total = sum(shares.values())
    if not math.isclose(total, 1, abs_tol=0.011) and not math.isclose(total, 100, abs_tol=1.1):
        raise ValueError(f"the shares should add up to 1, and they add up to {total:g}")
    if len({name.lower() for name in shares}) < len(shares):
        raise ValueError("two names differ only in letter case")
    return {name: shares[name] for name in in_order(shares, shares)}


def _without_percent(share: Any) -> Any:
    return share.strip().removesuffix("%") if isinstance(share, str) else not_a_switch(share)


def _pinned(names: Any) -> Any:
    if any(isinstance(name, int) for name in listed(names)):
        raise ValueError("should be names. Put a number in quotes, since YAML reads 010 as 8")
    return listed(names)


Shares = Annotated[
    dict[FileName, Annotated[float, BeforeValidator(_without_percent), Field(gt=0)]], AfterValidator(_whole)
]


class SplitSettings(Section):
    shares: Shares | None = None  # None keeps the input's own splits
    by: Annotated[str, Field(min_length=1)] = "auto"
    copies: Annotated[Literal["similar", "identical", "ignore"], AnyCase] = "similar"
    exact: bool = False
    seed: Annotated[int, BeforeValidator(not_a_switch)] = 0
    pin: dict[FileName, Annotated[tuple[str, ...], BeforeValidator(_pinned)]] = Field(default_factory=dict)

    @property
    def is_by_pattern(self) -> bool:
        return "(" in self.by

    @model_validator(mode="before")
    @classmethod
    def _long_form(cls, given: Any) -> Any:
        if isinstance(given, str) and given.lower() == KEEP:
            return {}
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping) or not given:
            raise ValueError("should be shares, like {train: 0.8, val: 0.2}, or `keep`")
        if "shares" in given:
            return {**given, "shares": None} if given["shares"] == KEEP else given
        settings = {key: value for key, value in given.items() if key in cls.model_fields}
        return settings | {"shares": {key: value for key, value in given.items() if key not in settings} or None}

    @field_validator("by")
    @classmethod
    def _check_by(cls, by: str) -> str:
        if "(" in by and "key" not in groups_of(by):
            raise ValueError(r"as a pattern, it should name a group `key`: '(?P<key>.+)_\d+'")
        return by

    @model_validator(mode="after")
    def _check_with_shares(self) -> Self:
        if self.shares is None and (self.pin or self.exact or self.seed):
            raise ValueError("`pin`, `exact` and `seed` say how to deal groups out, so `shares` is needed too")
        if self.shares and (unknown := [name for name in self.pin if name not in self.shares]):
            raise ValueError(f"`pin` names {unknown[0]!r}, which has no share.{suggestion(unknown[0], self.shares)}")
        return self


def split_for(settings: SplitSettings | None, stated: Iterable[str]) -> SplitSettings | None:
    """What holds for an input that is already divided into the `stated` splits. Raises JobError if they clash."""
    names = in_order(stated)
    if settings is None:
        return SplitSettings.model_validate(KEEP) if len(names) > 1 else None
    if settings.shares and len(names) > 1:
        raise JobError(
            f"split: the input is already divided into {', '.join(names)}, and dealing it out again would move "
            "held-out images into training. Write `split: keep`; or, to pool them and deal anew, write "
            "`merge_splits: true` under `input`."
        )
    if not settings.shares and not names:
        raise JobError(
            "split: the input is not divided, or input.merge_splits pools it, so there are no splits to keep. "
            "Give shares, like `split: {train: 0.8, val: 0.2}`."
        )
    return settings
