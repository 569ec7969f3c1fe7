"""The train, val and test splits that the paths of a set's files state."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

ORDER = ("train", "val", "test")

_WORD = re.compile(r"(?<![a-z])(train[-_ ]?val|train|val|test|eval)(?:ing|id|idation|uation)?(?:set)?(?![a-z])")
_MEANING = {"eval": "val", "trainval": "train"}
_FILLER = re.compile(
    r"images?|imgs?|labels?|annotations?|data(set)?|obj|set|split|of|(tf)?rec(ords?)?|gz|json|instances"
)

Splits = list[str | None]


def split_word(name: str) -> str | None:
    """Such as "val", for `valid`, `val2017` and `instances_val.json`. Of two such words, the last counts."""
    words = _WORD.findall(name.lower())
    return re.sub(r"[-_ ]", "", words[-1]) if words else None


def split_named(name: str) -> str | None:
    """One of ORDER, or None."""
    word = "val" if name.lower().partition(".")[0] == "dev" else split_word(name)
    return _MEANING.get(word or "", word)


def divides(names: Collection[str]) -> bool:
    """Whether neighbouring files or folders are splits: `train` is one beside `val`, but a class beside `bus`."""
    splits = {name: split for name in names if (split := split_named(name))}
    alike = defaultdict(set)  # as `pets_train` and `pets_val` are
    for name, split in splits.items():
        alike[_rest(name)].add(split)
    are_most = 2 * len(splits) > len(names) and len(set(splits.values())) > 1
    return are_most or any(len(own) > 1 for own in alike.values()) or not any(map(_rest, names))


def by_path(paths: Sequence[str]) -> Splits:
    """Each path's split, from the outermost of its parts that names one and is confirmed by its neighbours."""
    children = defaultdict(set)
    distinct = {path: tuple(path.split("/")) for path in set(paths)}
    for parts in distinct.values():
        for depth, part in enumerate(parts):
            children[parts[:depth]].add(part)
    dividing = {
        parent: len(set(map(split_named, names)) - {None}) for parent, names in children.items() if divides(names)
    }

    def split_of(parts: tuple[str, ...]) -> str | None:
        named = [
            (dividing[parts[:at]] < 2, at)
            for at, part in enumerate(parts)
            if parts[:at] in dividing and split_named(part)
        ]
        return split_named(parts[min(named)[1]]) if named else None

    found = {path: split_of(parts) for path, parts in distinct.items()}
    return [found[path] for path in paths]


def first_stated(ways: Iterable[Splits], count: int) -> Splits:
    """From the first way that divides the files, with gaps filled from later ones. One split alone is no division."""
    splits: Splits = [None] * count
    for way in ways:
        if any(splits) or len(set(way) - {None}) > 1:
            splits = [first or later for first, later in zip(splits, way, strict=True)]
        if all(splits):
            break
    return splits


def _rest(name: str) -> tuple[str, ...]:
    """The words of a name that say something other than its split and its kind of file."""
    words = re.findall(r"[^\W\d_]+", _WORD.sub(" ", name.lower()))
    return tuple(word for word in words if word != "dev" and not _FILLER.fullmatch(word))
