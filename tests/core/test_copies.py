import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from public_data import public

from augbeam.core.copies import search
from augbeam.core.copies.search import Ranges, Regions, connected, find_copies
from augbeam.core.copies.signature import SIDE, signature_of
from augbeam.core.images.picture import Picture


def signatures(seed, count, kind, noise=4):
    """Half of them are another with some noise, which may or may not be too much for a copy."""
    rng = np.random.default_rng(seed)
    made = np.array([cv2.resize(rng.uniform(0, 255, (4, 4)), (SIDE, SIDE)) for _ in range(count // 2)])
    if kind == "fixed camera":
        made[:] = made[0]
        for one, (y, x) in zip(made, rng.integers(0, SIDE - 3, (len(made), 2)), strict=True):
            one[y : y + 3, x : x + 3] = rng.uniform(0, 255)
    elif kind == "slow video":
        made = made[0] + np.linspace(0, 1, len(made))[:, None, None] * (made[1] - made[0])
    noisy = made + rng.uniform(-1, 1, made.shape) * rng.uniform(0, 2 * noise, (len(made), 1, 1))
    return [one.tobytes() for one in rng.permutation(np.concatenate([made, noisy])).clip(0, 255).astype(np.uint8)]


@pytest.mark.slow
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 999), st.sampled_from(["photographs", "fixed camera", "slow video"]), st.integers(2, 12))
def test_the_search_finds_what_comparing_every_pair_does(seed, kind, wanted):
    own = signatures(seed, 400, kind)
    ranges, everything = Ranges.of(own), np.arange(len(own))
    pairs = [(a, int(b)) for a in range(len(own)) for b in everything[:a][ranges.copies_of(a, everything[:a])]]
    assert find_copies(own) == connected(pairs) != []
    regions = [set(rows) for _, rows in Regions.of(own[:100], wanted).place(own)]
    assert all(any(a in region and b in region for region in regions) for a, b in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["photographs", "fixed camera"])
def test_few_pairs_are_compared_and_regions_are_small(monkeypatch, kind):
    own, compared, compare = signatures(0, 8000, kind, noise=1), [], Ranges.copies_of
    monkeypatch.setattr(search.Ranges, "copies_of", lambda *given: compared.append(len(given[2])) or compare(*given))
    assert sum(map(len, find_copies(own))) == len(own)
    assert sum(compared) < 100 * len(own)
    sizes = [len(rows) for _, rows in Regions.of(own[:1000], 16).place(own)]
    assert max(sizes) < len(own) / 4 and sum(sizes) < 2 * len(own)


def saved(image, form="JPEG", **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


@pytest.mark.slow
def test_real_photographs_are_copies_of_their_versions_and_of_nothing_else():
    found, upside_down = [], Image.Exif()
    upside_down[0x0112] = 3
    for path in sorted(public("photos/small").glob("*.jpg")):
        image = Image.open(path).convert("RGB")
        versions = [
            path.read_bytes(),
            saved(image, quality=30),
            saved(image.convert("L"), "BMP"),
            saved(image.resize((image.width // 2, image.height // 2)), "WEBP", method=0),
            saved(image.resize((417, 417), Image.BILINEAR)),
            saved(image.rotate(180), exif=upside_down),
        ]
        found += [signature_of(Picture.from_bytes(data, upright=True)) for data in versions]
    assert find_copies(found) == np.arange(len(found)).reshape(-1, 6).tolist()
