"""Reads a dataset with `load` and with `Dataset`, and holds each to the other."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import augbeam


def read_both(path, split=None, **options):
    """The elements, as `load` gives them."""
    loaded = list(augbeam.load(path, split, **options).as_numpy_iterator())
    indexed = augbeam.Dataset(path, split, **options)
    assert len(indexed) == len(loaded)
    for index, expected in enumerate(loaded):
        found = indexed[index]
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            if isinstance(value, bytes) or value.dtype == object:
                assert found[name] == (value if isinstance(value, bytes) else value.tolist()), name
                continue
            assert (found[name].shape, found[name].dtype) == (value.shape, value.dtype), name
            if name in ("image", "masks") and ("size" in options or "channels" in options):  # their filters differ
                assert np.abs(found[name].astype(int) - value).mean() < (12 if name == "image" else 0.01), name
            elif name == "image" or value.dtype.kind != "f":
                assert_array_equal(found[name], value, name)
            else:
                assert_allclose(found[name], value, atol=1e-4, err_msg=name)
    return loaded
