"""Lets a rerun use the clips that a stopped run had already made."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core.errors import AugbeamError
from ..core.hashing import fingerprint
from ..core.ledger import Ledger
from ..core.model import Clip, LostBox, Original, edited
from ..core.storage.location import Location, spooling
from ..core.storage.pickles import unpickle
from .augment import frames_before
from .frame_store import FrameStore, StoredFrames, refs_of

Make = Callable[[Sequence[Clip], Ledger], Iterable[Clip]]
Made = tuple[Clip, int | None, tuple[LostBox, ...]]  # a clip, which of the given ones it is from, and its lost boxes


def made_once(make: Make, clips: Sequence[Clip], ledger: Ledger, folder: Location) -> Iterator[Clip]:
    """What `make` gives, stored in a work file. A receipt beside it lists the clips, and what was counted."""
    file = folder / fingerprint([(clip.identity, clip.copy, clip.split) for clip in clips])[:32]
    receipt = folder / f"{file.name}.done"
    if (earlier := _read_receipt(receipt, file)) is not None:
        made, own = earlier
        for clip, source, lost in made:  # the originals are in this run's work files, not the earlier one's
            yield edited(clip, original=None if source is None else Original(frames_before(clips[source]), lost))
    else:
        made, own, sources = [], Ledger(), {id(frames_before(clip)): index for index, clip in enumerate(clips)}
        with spooling(file) as add:
            store = FrameStore(add)
            for clip in (store.keep(clip, at_hand=True) for clip in make(clips, own)):
                bare = edited(clip, frames=StoredFrames(refs_of(clip)), original=None)
                frames, lost = clip.original or (None, ())
                made.append((bare, sources.get(id(frames)), lost))
                yield clip
        info = file.info()
        receipt.write(pickle.dumps((info and info.size, made, own), 5))
    ledger.merge(own)


def _read_receipt(receipt: Location, file: Location) -> tuple[list[Made], Ledger] | None:
    """None unless it can be read and its work file is whole."""
    try:
        size, made, ledger = unpickle(receipt.read())
    except (FileNotFoundError, pickle.UnpicklingError, EOFError, ValueError, AugbeamError):
        return None
    return (made, ledger) if (info := file.info()) and info.size == size else None
