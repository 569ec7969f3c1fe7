"""The frame of a self-contained HTML page. Whatever is not made by `tag` is escaped."""

from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup, escape

Content = str | None | Iterable["Content"]

_VOID = ("img", "input", "meta")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def tag(element: str, /, *content: Content, **attributes: object) -> Markup:
    """`element` may carry classes, as in "p.note"."""
    name, *classes = element.split(".")
    named = {"class": " ".join(classes) or None} | attributes
    pairs = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in named.items() if value is not None)
    return Markup(f"<{name}{pairs}>" + ("" if name in _VOID else f"{_joined(content)}</{name}>"))


def section(title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), *content)


def table(headings: Iterable[str], rows: Iterable[Iterable[Content | int]]) -> Markup:
    """Numbers are set right, and so is a heading that ends in a space."""
    head = (tag("th.number" if heading.endswith(" ") else "th", heading.strip()) for heading in headings)
    body = (
        tag("tr", (tag("td.number", f"{cell:,}") if isinstance(cell, int) else tag("td", cell) for cell in row))
        for row in rows
    )
    return tag("div.scroll", tag("table", tag("thead", tag("tr", head)), tag("tbody", body)))


def tiles(*figures: tuple[str, str, str]) -> Markup:
    """Each is a name, a value and a remark."""
    each = (tag("div", tag("dt", name), tag("dd", value), tag("dd.note", note)) for name, value, note in figures)
    return tag("dl.tiles", each)


def opening(kind: str) -> bytes:
    """What every page of this kind starts with."""
    return f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>augbeam {kind}</title>'.encode()


def document(kind: str, lead: str, *content: Content) -> bytes:
    parts = (
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Markup('<link rel="icon" href="data:,">'),  # else a browser asks the server for one
        tag("style", Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))),
        tag("body", tag("header", tag("h1", "augbeam ", tag("span", kind)), tag("p", lead)), tag("main", content)),
    )
    return opening(kind) + f"{_joined(parts)}</html>\n".encode(errors="backslashreplace")


def _joined(content: Content) -> str:
    if content is None:
        return ""
    return escape(content) if isinstance(content, str) else "".join(map(_joined, content))
