"""Runs a job on a Dask cluster, through Beam's translation of the graph into Dask bags."""

import concurrent.futures
import contextlib
import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import distributed
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import AppliedPTransform, PipelineVisitor
from apache_beam.runners.dask import dask_runner, overrides

from ..core.errors import AugbeamError, JobError
from .base import Build, Runner, quiet
from .failures import explain

PARTITIONS_PER_THREAD = 8
CONNECT_SECONDS = 30


class DaskRunner(Runner):
    def __init__(self, flags: Sequence[str]) -> None:
        super().__init__(flags)
        self._dask = self.options.view_as(dask_runner.DaskOptions)
        self._shared_paths: list[str] = []

    def check(self, paths: Sequence[str]) -> None:
        if not self._dask.address and not self._dask.scheduler_file:
            raise JobError("DaskRunner needs a cluster. Add --dask_client_address tcp://HOST:8786.")
        self._shared_paths = sorted({_nearest_existing(path) for path in paths if "://" not in path})

    def run(self, build: Build) -> bool:
        pipeline = beam.Pipeline(dask_runner.DaskRunner(), self.options)
        os.rmdir(pipeline.local_tempdir)  # only Pipeline.run, which is not called, uses and removes it
        build(pipeline)
        pipeline.replace_all(overrides.dask_overrides())
        with quiet("distributed.client"), self._connect() as client, _options_on_workers(client, self.flags):
            partitions = self._dask.npartitions or PARTITIONS_PER_THREAD * sum(client.nthreads().values())
            bags = _Bags(partitions, self._dask.partition_size or 1)
            pipeline.visit(bags)
            try:
                client.compute(bags.last).result()
            except distributed.KilledWorker as error:
                raise AugbeamError("Dask's workers kept dying at one task. Give each of them more memory.") from error
            except (concurrent.futures.CancelledError, distributed.comm.CommClosedError) as error:
                raise AugbeamError("The Dask scheduler cancelled the job or went away. Run the job again.") from error
            except (OSError, MemoryError) as error:
                raise explain(error) from error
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
    """Beam's runner gives workers no options, so they would not know an S3 endpoint or its keys."""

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


class _Bags(PipelineVisitor):
    """Beam's translation, but for the width of shuffles: Dask's keep their input's, which for one file is one task."""

    def __init__(self, partitions: int, partition_size: int) -> None:
        self._partitions = partitions
        self._beams: Any = dask_runner.DaskRunner.to_dask_bag_visitor({"partition_size": partition_size})
        self.last: Any = None

    def visit_transform(self, transform_node: AppliedPTransform) -> None:
        bags = self._beams.bags
        if isinstance(transform_node.transform, overrides._GroupByKeyOnly):
            source = transform_node.inputs[0].producer
            bags[source] = bags[source].repartition(npartitions=self._partitions)
        self._beams.visit_transform(transform_node)
        self.last = bags[transform_node]
