"""Runs a job on a Dask cluster. Each fused stage is a bag of encoded elements, and Dask does the shuffles.

Beam's own DaskRunner merges tagged outputs, computes side inputs again for each use, and skips unknown transforms.
"""

import collections
import concurrent.futures
import contextlib
import operator
import os
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import dask.bag
import distributed
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskOptions
from apache_beam.runners.runner import PipelineResult, PipelineState

from ..core.errors import AugbeamError, JobError
from .base import Build, Runner, quiet, run_on
from .failures import unwrapped
from .fusion import IMPULSE, IMPULSE_ELEMENT, Stage, StageRunner, fuse
from .harness import Bundle, Harness, Written

PARTITIONS_PER_THREAD = 8
CONNECT_SECONDS = 30
CHECKPOINT_BYTES = 8 << 20  # under the size at which Dask warns of a large graph


class DaskJobRunner(Runner):
    def __init__(self, flags: Sequence[str]) -> None:
        super().__init__(flags)
        self._dask = self.options.view_as(DaskOptions)
        self._shared_paths: list[str] = []

    def check(self, paths: Sequence[str]) -> None:
        if not self._dask.address and not self._dask.scheduler_file:
            raise JobError("DaskRunner needs a cluster. Add --dask_client_address tcp://HOST:8786.")
        self._shared_paths = sorted({_nearest_existing(path) for path in paths if "://" not in path})

    def run(self, build: Build) -> bool:
        with quiet("distributed.client"), self._connect() as client, _options_on_workers(client, self.flags):
            partitions = self._dask.npartitions or PARTITIONS_PER_THREAD * sum(client.nthreads().values())
            run_on(_BagRunner(client, partitions), self.options, build)
        return True

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Any]:
        settings = {name: getattr(self._dask, name) for name in ("address", "scheduler_file", "name")}
        try:
            client = distributed.Client(**settings, timeout=self._dask.timeout or CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise AugbeamError(f"The Dask scheduler cannot be reached: {error}") from error
        with client:
            if not client.nthreads():
                print("Waiting for a Dask worker to join the cluster.", file=sys.stderr)
                client.wait_for_workers(1)
            self._check_workers(client)
            yield client

    def _check_workers(self, client: Any) -> None:
        def lacks(paths: list[str]) -> list[str]:  # nested, so that it travels by value to a worker without augbeam
            import importlib.util

            package = [] if importlib.util.find_spec("augbeam") else ["augbeam (install it there)"]
            return package + [f"{path} (share it, or use s3:// or gs://)" for path in paths if not os.path.exists(path)]

        for worker, missing in client.run(lacks, self._shared_paths).items():
            if missing:
                raise JobError(f"The Dask worker {worker} does not have {', '.join(missing)}.")


def _nearest_existing(path: str) -> str:
    path = os.path.abspath(path)
    return path if os.path.exists(path) else _nearest_existing(os.path.dirname(path))


@contextlib.contextmanager
def _options_on_workers(client: Any, flags: Sequence[str]) -> Iterator[None]:
    """Give workers the options, which may hold an S3 endpoint and its keys."""

    class Options(distributed.WorkerPlugin):  # type: ignore[misc]
        name = f"augbeam-{uuid.uuid4().hex}"

        def setup(self, worker: object) -> None:  # also called on a worker that joins later
            FileSystems.set_options(PipelineOptions(flags))

    client.register_plugin(Options())
    try:
        yield
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(Options.name)


class _BagRunner(StageRunner):
    def __init__(self, client: Any, partitions: int) -> None:
        self._client = client
        self._partitions = partitions

    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> PipelineResult:
        try:
            _run(fuse(pipeline), self._client, self._partitions)
        except distributed.KilledWorker as error:
            raise AugbeamError("Dask's workers kept dying at one task. Give each of them more memory.") from error
        except (concurrent.futures.CancelledError, distributed.comm.CommClosedError) as error:
            raise AugbeamError("The Dask scheduler cancelled the job or went away. Run the job again.") from error
        return PipelineResult(PipelineState.DONE)


def _run(stages: Sequence[Stage], client: Any, partitions: int) -> None:
    """One stage at a time. Each is persisted, or Dask's optimizer would copy it into each of its readers."""
    bags: Any = dask.bag
    buffers = collections.defaultdict(list, {IMPULSE: [bags.from_sequence([IMPULSE_ELEMENT])]})
    for done, stage in enumerate(stages, 1):
        bag = bags.concat(buffers[stage.input])
        if stage.grouping:
            # A Dask shuffle is as wide as its input. Empty partitions widen it; cutting one by position would lose
            # elements if it were computed again in another order.
            if (missing := partitions - bag.npartitions) > 0:
                bag = bags.concat([bag, bags.from_sequence([b""] * missing, partition_size=1)])
            bag = bag.repartition(npartitions=partitions).map(stage.by_key).flatten()
            bag = bag.groupby(operator.itemgetter(0), shuffle="tasks").map_partitions(_grouped, stage)
        names = list(stage.side_buffers)
        sides = [client.persist(bags.concat(buffers[name]).reduction(list, _joined)) for name in names]
        bag = client.persist(bag.map_partitions(_process, stage, names, *sides))
        client.compute(bag.count()).result()
        for name in set(stage.outputs.values()):
            buffers[name].append(_checkpointed(bag.map_partitions(_pieces_for, name), client, partitions))
        for name in buffers.keys() - {name for later in stages[done:] for name in (later.input, *later.side_buffers)}:
            del buffers[name]


def _checkpointed(pieces: Any, client: Any, partitions: int) -> Any:
    """A small result is copied into the graph, where no worker's loss can take it.

    Dask makes a lost result again from all the stages before it. In the commit, whose results are small, those stages
    would look for work files that have been deleted.
    """
    if client.compute(pieces.map(len).sum()).result() > CHECKPOINT_BYTES:
        return pieces
    bags: Any = dask.bag
    return bags.from_sequence(client.compute(pieces).result(), npartitions=partitions)


def _grouped(groups: Iterable[tuple[object, list[tuple[object, bytes]]]], stage: Stage) -> Bundle:
    buffer = stage.new_input()
    for _, pairs in groups:
        buffer.append(b"".join(element for _, element in pairs))
    return list(filter(None, buffer))


def _process(pieces: Iterable[bytes], stage: Stage, names: list[bytes], *sides: Bundle) -> Written:
    if not (bundle := list(pieces)):
        return []
    harness = Harness()
    try:
        harness.start(stage, dict(zip(names, sides, strict=True)))
        written = harness.process(bundle)
        harness.finish()
    except Exception as error:
        raise unwrapped(error) from None
    return written


def _pieces_for(written: Written, buffer: bytes) -> Bundle:
    return [data for name, data in written if name == buffer]


def _joined(bundles: Iterable[Bundle]) -> Bundle:
    return [data for bundle in bundles for data in bundle]
