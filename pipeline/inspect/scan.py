"""Reads all of an input as a run would, on every core, and keeps only counts and a few examples."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from ...core.errors import AugbeamError, BadRecord
from ...core.process import usable_cores
from ...core.storage.location import LocalFile, Location
from ...records.example import decode
from ...records.parser import Parser
from ...sources import reading
from ...sources.discover import Inputs
from ...stages.parse import Decoded, decode_batch
from ..progress_bar import watching
from .frame_table import rows_of
from .problems import look_at
from .tally import Tally

_WORTH_PROCESSES = 8 << 20  # bytes; less is read before they have started


def survey(inputs: Inputs, parser: Parser, shows_progress: bool) -> Tally:
    whole = Tally()
    with (
        tempfile.TemporaryDirectory(prefix="augbeam-") as folder,  # for unpacking compressed shards
        _mapper(inputs.size >= _WORTH_PROCESSES) as each,
        watching(inputs.size, shows_progress) as progress,
    ):
        work = LocalFile(folder)
        divide = functools.partial(reading.divide, size=reading.piece_bytes(inputs), work=work)
        pieces = [piece for own in each(divide, reading.sources(inputs, upright=True)) for piece in own]
        for tally in each(functools.partial(_survey_piece, parser=parser, work=work), pieces):
            progress.report(tally.ledger)
            whole.merge(tally)
    return whole


def _survey_piece(piece: reading.Stretch | reading.Album, parser: Parser, work: Location) -> Tally:
    tally = Tally()
    # `read` would also copy an album's images to a work file.
    batches = (
        [reading.read_start(piece, sys.maxsize)] if isinstance(piece, reading.Album) else reading.read(piece, work)
    )
    for batch in batches:
        stored = (record for record in decode(one.data for one in batch.items) if not isinstance(record, BadRecord))
        tally.count_features(stored)  # as they are stored, which parsing would fill in or leave out
        results = decode_batch(batch.items, batch.ledger, parser, check_pixels=True)
        good = [one for one in results if isinstance(one, Decoded)]
        for one in good:
            look_at(one, tally)
        tally.rows += rows_of(good, tally.keys)
        tally.take(batch.ledger, {one.origin.file for one in batch.items})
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
