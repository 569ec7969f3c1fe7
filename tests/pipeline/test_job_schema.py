"""The published schema and the manual's page of settings agree with the settings themselves."""

import json
import re

import jsonschema
import pytest
import yaml
from make_job_schema import DOCS, SCHEMA, job_schema, meanings, sections

from augbeam import Job

VALIDATOR = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
PATHS = {"input": "in", "output": "out"}


def test_the_schema_is_current():
    assert SCHEMA.read_text() == job_schema(), "Run tests/support/make_job_schema.py."


def test_one_page_has_every_setting():
    assert set(meanings()) == {*Job.model_fields, "input.layout"}
    assert {name: set(meanings()[name]) for name in sections()} == {
        n: set(s.model_fields) for n, s in sections().items()
    }


def test_it_takes_every_job_in_the_manual():
    pages = [DOCS.parent / "README.md", *DOCS.rglob("*.md")]
    texts = (
        text
        for page in pages
        for text in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )
    jobs = [
        job for job in map(yaml.safe_load, texts) if isinstance(job, dict) and job.keys() <= Job.model_fields.keys()
    ]
    assert len(jobs) > 8
    for job in jobs:
        given = job.get("input")
        VALIDATOR.validate(PATHS | job | ({"input": {"path": "in"} | given} if isinstance(given, dict) else {}))


@pytest.mark.parametrize(
    "wrong",
    [
        {"windwo": {}},
        {"window": {"size": 0}},
        {"resize": {"size": 64, "fit": "crop"}},
        {"augment": {"steps": [{"Flip": 1}]}},
    ],
)
def test_it_refuses(wrong):
    assert VALIDATOR.is_valid(PATHS) and not VALIDATOR.is_valid(PATHS | wrong)
