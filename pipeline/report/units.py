"""Quantities and names, as the commands and their pages say them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.manifest import Manifest

# Of all that is noticed in an input.
HARMLESS_NOTES = ("files that are not read", "empty files", "annotation files whose classes were given new ids")
_LONGEST = 300


def counted(count: float, noun: str) -> str:
    plural = "es" if noun.endswith(("x", "s")) else "s"
    return f"{round(count):,} {noun}{plural * (round(count) != 1)}"


def size(count: float) -> str:
    power = next((power for power in (4, 3, 2, 1) if count >= 1000**power), 0)
    value = count / 1000**power
    return f"{value:,.{int(power > 0 and value < 100)}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def dimensions(width: int, height: int) -> str:
    return f"{width}\N{MULTIPLICATION SIGN}{height}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def share(part: float, whole: float) -> str:
    if not part:
        return "0%"
    return f"{part / whole:.1%}" if part / whole >= 0.001 else "under 0.1%"


def shortened(text: str, most: int = _LONGEST) -> str:
    """Printable, with both ends kept."""
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}")


def written_as(manifest: "Manifest") -> str:
    if manifest.output_format == "tfrecord":
        return counted(len(manifest.shards), "shard")
    return f"{counted(manifest.ledger.frames.written, 'image')}, as {manifest.output_format.upper()}"


def printable(text: str) -> str:
    """On one line, with control codes spelt out: text from records must not act on a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
