"""XML parsing for the formats that use it."""

import codecs
import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from .model import Fault

MAX_DEPTH = 50


def root_tag(start: str) -> str:
    """The name of the first element in the start of a file, in lower case; empty if there is none."""
    root = re.search(r"<(?:\w+:)?(\w[\w.-]*)", re.sub(r"(?s)<!--.*?(-->|$)", "", start))
    return root[1].lower() if root else ""


def parse_xml(data: bytes) -> Element:
    """The tree, with tags in lower case and without namespaces, and each element's line as the attribute `line`."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    content = data.removeprefix(codecs.BOM_UTF8).lstrip()  # XML forbids leading blank lines, but tools write them
    skipped = data.count(b"\n", 0, len(data) - len(content))
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber + skipped
        if len(open_tags) == MAX_DEPTH:
            raise Fault(f"line {line}: elements are nested over {MAX_DEPTH} deep. Export the annotations again.")
        open_tags.append(tag.rpartition(":")[2].lower())
        builder.start(open_tags[-1], attributes | {"line": str(line)})

    def refuse_entity(*_: object) -> None:
        raise Fault(f"line {parser.CurrentLineNumber + skipped}: XML entities are not read. Remove the <!DOCTYPE>.")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: builder.end(open_tags.pop())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        fix = "Correct it: the text must be UTF-8 or declare its encoding, and & is written &amp;."
        raise Fault(f"line {error.lineno + skipped}: the XML is broken ({cause}). {fix}") from None
    except (ValueError, LookupError):
        raise Fault("line 1: the encoding that it declares cannot be read. Save the file as UTF-8.") from None
    finally:
        parser.StartElementHandler = parser.EntityDeclHandler = None  # they refer to it, and would keep it alive
    return builder.close()


def text_of(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()
