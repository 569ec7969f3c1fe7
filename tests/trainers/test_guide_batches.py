"""The guides' PyTorch examples, in the environment that `make test-trainers` builds."""

import os
import re

import guide_data
import pytest
from commands import call
from guide_pages import ROOT, blocks, follow

PYTHON = ROOT / ".venv-trainers/bin/python"


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON.exists(), reason="`make test-trainers` builds the environment")
@pytest.mark.parametrize(
    ("page", "write_files"),
    [("guides/video-clips.md", guide_data.videos_with_tracks), ("guides/aerial-tiles.md", guide_data.aerial_survey)],
)
def test_a_data_loader_gives_the_batch_that_the_page_asserts(tmp_path, monkeypatch, page, write_files):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path)
    follow(page)
    program = "".join(text for text in blocks(page, "python") if "augbeam.load" not in text)
    assert re.search(r"DataLoader\(.*^assert ", program, re.DOTALL | re.MULTILINE)
    call(PYTHON, "-c", program, env=os.environ | {"OMP_NUM_THREADS": "1"})
