"""Text from users' files: decoding it, and comparing the names in it."""

import json
import unicodedata

from .errors import DataError
from .storage.location import Location


def decode_text(data: bytes, source: Location, errors: str = "strict") -> str:
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"{source}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def tidy(name: str) -> str:
    """A name without the differences that cannot be seen, so that they do not make two classes of one."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\0", "").split()))


def fold(name: str) -> str:
    return tidy(name).casefold()
