"""Writes docs/job.schema.json from the settings' classes, with the manual's words for each setting.

python tests/support/make_job_schema.py
"""

import json
import re
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from augbeam import Job
from augbeam.augment.spec.catalogue import AUGMENTERS

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = DOCS / "job.schema.json"
_PERCENT = {"type": "string", "pattern": r"^[0-9.]+ ?%$"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}  # pydantic leaves these after a validator
_PATHS = [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]
_SHORT_FORMS = {
    "InputSettings": _PATHS,
    "OutputSettings": _PATHS[:1],
    "SplitSettings": [
        {"const": "keep"},
        {"type": "object", "additionalProperties": {"anyOf": [{"type": "number"}, _PERCENT]}},
    ],
    "Size": [{"type": "integer"}],
    "TileSettings": [{"type": "integer"}],
    "ResizeSettings": [{"type": "integer"}],
    "BalanceSettings": [{"type": "boolean"}],
}


class _AsUsersWriteIt(GenerateJsonSchema):
    """A setting that is converted before it is checked takes one value for a list, and a percentage for a share."""

    def function_before_schema(self, schema):
        inner = super().function_before_schema(schema)
        if inner.get("type") == "array" and "items" in inner:
            return {"anyOf": [inner, inner["items"]]}
        return {"anyOf": [inner, _PERCENT]} if inner.get("type") == "number" else inner

    def field_title_should_be_set(self, schema):
        return False


def meanings():
    """For each section of the manual's page, what it says of each setting."""
    sections = re.split(r"^#{3,4} (.+)$", (DOCS / "job-file.md").read_text(), flags=re.MULTILINE)
    rows = r"^\| `(\w+)` \|[^|]*\| (.+) \|$"
    return {
        name: dict(re.findall(rows, text, re.MULTILINE))
        for name, text in zip(sections[1::2], sections[2::2], strict=True)
    }


def sections():
    found = Job._sections()
    return found | {"input.layout": found["input"]._sections()["layout"]}


def job_schema():
    schema, words = Job.model_json_schema(schema_generator=_AsUsersWriteIt), meanings()
    types = schema["$defs"]
    for name, section in sections().items():
        for key, setting in types[section.__name__]["properties"].items():
            setting["description"] = words[name][key]
    names = {"enum": sorted(AUGMENTERS)}
    step = {"anyOf": [names, {"type": "object", "propertyNames": names, "maxProperties": 1}]}
    types["AugmentSettings"]["properties"]["steps"]["anyOf"][0]["items"] = step
    types["SplitSettings"]["properties"]["shares"]["anyOf"].append({"const": "keep"})
    for name, forms in _SHORT_FORMS.items():
        types[name] = {"anyOf": [types[name], *forms]}
    about = {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "augbeam job file",
        "description": "See job-file.md.",
    }
    text = json.dumps(schema | about, indent=1) + "\n"
    return re.sub(r'"(ge|gt|le)":', lambda bound: f'"{_BOUNDS[bound[1]]}":', text)


if __name__ == "__main__":
    SCHEMA.write_text(job_schema())
