"""The `split` section of a job file."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from .fields import FileName, not_a_switch
from .section import Section


def _whole(shares: dict[str, float]) -> dict[str, float]:
    total = sum(shares.values())
    if not math.isclose(total, 1, abs_tol=0.011) and not math.isclose(total, 100, abs_tol=1.1):
        raise ValueError(f"the shares should add up to 1, and they add up to {total:g}")
    if len({name.lower() for name in shares}) < len(shares):
        raise ValueError("two names differ only in letter case")
    return shares


def _without_percent(share: Any) -> Any:
    return share.strip().removesuffix("%") if isinstance(share, str) else not_a_switch(share)


Shares = Annotated[
    dict[FileName, Annotated[float, BeforeValidator(_without_percent), Field(gt=0)]], AfterValidator(_whole)
]


class SplitSettings(Section):
    split: Shares
