"""Public data sets, which are kept beside the checkout and not in it."""

from pathlib import Path

import pytest

_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def public(name=""):
    if not (_FOLDER / name).exists():
        pytest.skip(f"the public data {_FOLDER / name} is not there")
    return _FOLDER / name
