"""Reads all of an input as a run would, on every core, and keeps only counts and a few examples."""

import contextlib
import itertools
import multiprocessing
import operator
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from ...core.errors import AugbeamError
from ...core.ledger import Ledger
from ...core.process import keep_freed_memory, usable_cores
from ...core.progress import Phase
from ...core.storage.local import LocalFile
from ...records.example import Record
from ...records.frames import to_features
from ...sources.base import Part, Source, part_bytes
from ...stages.input_facts import InputFacts
from ...stages.parse import checked_clip, decoded
from ..progress_bar import watching
from .frame_table import rows_of
from .problems import look_at
from .tally import Tally

_AT_ONCE = 16
_WORTH_PROCESSES = 8 << 20  # bytes; less is read before they have started


def survey(source: Source, shows_progress: bool) -> Tally:
    whole = Tally()
    with (
        tempfile.TemporaryDirectory(prefix="augbeam-") as folder,  # for unpacking compressed shards
        _mapper(source.size >= _WORTH_PROCESSES) as each,
        watching(source.size, shows_progress) as progress,
    ):
        size = part_bytes(source.size)
        divide = operator.methodcaller("divide", size, LocalFile(folder))
        parts = [part for own in each(divide, source.parts(size)) for part in own]
        for part, tally in zip(parts, each(_survey_part, parts), strict=True):
            progress.report(Phase.READING, part.size)
            whole.merge(tally)
    return whole


def _survey_part(part: Part) -> Tally:
    keep_freed_memory()
    tally, ledger = Tally(), Ledger()
    items, files = part.read(ledger), set[str]()
    while batch := list(itertools.islice(items, _AT_ONCE)):
        pairs, clips = list(decoded(batch)), []
        tally.count_features(record for _, record in pairs if isinstance(record, Record))  # parsing changes them
        for item, record in pairs:
            if clip := checked_clip(item, record, own := Ledger(), check_pixels=True):
                empty_boxes = [name for _, name in own.boxes.dropped.elements()]
                look_at(clip, empty_boxes, sorted(own.of(InputFacts).unmovable), tally)
                clips.append(clip)
            ledger.merge(own)
            files.add(item.origin.file)
        made = (
            to_features(frame) for clip in clips for frame in clip.frames if not frame.form and frame.picture.is_encoded
        )
        tally.count_features(Record(one.described(one.features)) for one in made)
        tally.rows += rows_of(clips, tally.keys)
    tally.take(ledger, files)
    return tally


@contextlib.contextmanager
def _mapper(is_large: bool) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    if not is_large or usable_cores() == 1:
        yield map
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn"), initializer=_follow_parent)
    try:
        yield pool.map
    except BrokenExecutor:
        raise AugbeamError("A process that was reading the input was killed, perhaps for lack of memory.") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:  # else it would finish the pieces that it holds
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle, and if it is killed nobody is left to end its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_it() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_it, daemon=True).start()
