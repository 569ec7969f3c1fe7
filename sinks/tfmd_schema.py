"""schema.pbtxt: the manifest's features as a TensorFlow Metadata schema, for TFX and tfx-bsl."""

from google.protobuf.text_encoding import CEscape

from ..core.manifest import Feature, Manifest

_LISTS = "##SEQUENCE##"  # TFXIO looks for a SequenceExample's feature lists in a struct of this name
_TYPES = {"bytes": "BYTES", "int64": "INT", "float": "FLOAT"}


def schema_pbtxt(manifest: Manifest) -> str:
    """Features that have no one type are left out, since a schema cannot describe them."""
    records = sum(shard.records for shard in manifest.shards)
    context, lists = (
        {name: facts for name, facts in part.items() if facts.type in _TYPES}
        for part in (manifest.features.context, manifest.features.lists)
    )
    lines = [line for name, facts in context.items() for line in _feature(name, facts, records, in_context=True)]
    if lists:
        inner = [line for name, facts in lists.items() for line in _feature(name, facts, records, in_context=False)]
        lines += _block("feature", [f'name: "{_LISTS}"', "type: STRUCT", *_block("struct_domain", inner)])
    return "".join(f"{line}\n" for line in lines)


def _feature(name: str, facts: Feature, records: int, in_context: bool) -> list[str]:
    lines = [f'name: "{CEscape(name.encode(), as_utf8=False)}"', f"type: {_TYPES[facts.type]}"]
    if facts.records == records:
        lines.append("presence { min_fraction: 1 min_count: 1 }")
        if in_context and facts.scalar:
            lines.append("shape { dim { size: 1 } }")
    return _block("feature", lines)


def _block(name: str, lines: list[str]) -> list[str]:
    return [f"{name} {{", *(f"  {line}" for line in lines), "}"]
