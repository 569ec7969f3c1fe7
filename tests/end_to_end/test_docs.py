"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import kit
import pytest
import yaml

import augbeam
from augbeam.demo import write_sample

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "docs/job-file.md", "docs/windows.md", "docs/recipes.md"])
def test_job_files_run(tmp_path, name):
    frames = [kit.frame(f"video{video}_{n}.jpg", shade=20 * video) for video in range(12) for n in range(3)]
    source = kit.write(tmp_path / "in.tfrecord", frames)
    examples = blocks(ROOT / name, "yaml")
    assert examples
    for number, example in enumerate(examples):
        job = tmp_path / f"{number}.yaml"
        job.write_text(yaml.safe_dump(yaml.safe_load(example), sort_keys=False))
        changes = {"input.path": source, "output.path": tmp_path / str(number)}
        result = augbeam.run(augbeam.Job.from_file(job, changes), progress=False)
        assert result.manifest["ledger"]["frames"]["used"] == len(frames)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "made"), [("README.md", []), ("docs/python.md", ["clips", "own"])])
def test_python_examples_run(tmp_path, monkeypatch, name, made):
    monkeypatch.chdir(tmp_path)
    augbeam.run(write_sample(Path("augbeam-demo")), progress=False)
    examples = blocks(ROOT / name, "python")
    assert examples
    for example in examples:
        exec(example, {})
    assert all(kit.Output(tmp_path / folder).records() for folder in made)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert all(str(page.relative_to(ROOT)) in PAGES[0].read_text() for page in PAGES[1:])
