"""Runs bundles of one fused stage on Beam's SDK harness, with bytes in and out in place of its gRPC data plane."""

from collections.abc import Iterator
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.worker import bundle_processor, data_plane

# Encoded elements, in pieces, each with the id of the transform that reads or wrote it.
Bundle = list[tuple[str, bytes]]


class Harness:
    """Keeps a stage's DoFns set up from one bundle to the next. Stages have no state, timers or side inputs."""

    def __init__(self) -> None:
        self._processor: Any = None
        self._channel: Any = _Channel()

    def start(self, stage: bytes) -> None:
        descriptor = beam_fn_api_pb2.ProcessBundleDescriptor.FromString(stage)
        channels = data_plane.InMemoryDataChannelFactory(self._channel)
        no_state: Any = None
        self._processor = bundle_processor.BundleProcessor(frozenset(), descriptor, no_state, channels)
        # Nobody reads the sampler's timings here, and stopping its thread stalls each bundle for up to 200 ms.
        self._processor.state_sampler.start = lambda: None

    def process(self, bundle: Bundle) -> Bundle:
        written: Bundle = []
        self._channel.unread, self._channel.written = bundle, written
        self._processor.process_bundle("bundle")
        self._processor.reset()
        self._channel.unread = self._channel.written = []
        return written

    def finish(self) -> None:
        self._processor.shutdown()
        self._processor = None


class _Channel:
    """As much of Beam's DataChannel as a batch stage uses."""

    def __init__(self) -> None:
        self.unread: Bundle = []
        self.written: Bundle = []

    def input_elements(self, *_: object) -> Iterator[Any]:
        return (beam_fn_api_pb2.Elements.Data(transform_id=reader, data=data) for reader, data in self.unread)

    def output_stream(self, _: str, writer: str) -> data_plane.ClosableOutputStream:
        def write(data: bytes) -> None:
            if data:
                self.written.append((writer, data))

        return data_plane.ClosableOutputStream.create(write, write, 0)
