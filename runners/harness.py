"""Runs bundles of one stage on Beam's SDK harness, with bytes in and out in place of its gRPC connections."""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.pipeline_context import PipelineContext
from apache_beam.runners.worker import bundle_processor, data_plane, statesampler

from .fusion import Stage

Bundle = list[bytes]  # encoded elements, in pieces
Written = list[tuple[bytes, bytes]]  # such pieces, each after the name of the buffer that it is for


class Harness:
    """Keeps a stage's DoFns set up, and its side inputs decoded, from one bundle to the next."""

    def __init__(self) -> None:
        self._processor: Any = None
        self._channel: Any = None

    def start(self, stage: Stage, side_buffers: Mapping[bytes, Bundle]) -> None:
        steps = beam_fn_api_pb2.ProcessBundleDescriptor.FromString(stage.steps)
        self._channel = _Channel(stage)
        state: Any = _SideInputs(stage, side_buffers, PipelineContext(steps).coders)
        channels = data_plane.InMemoryDataChannelFactory(self._channel)
        self._processor = bundle_processor.BundleProcessor(frozenset(), steps, state, channels)
        # Metrics need the sampler to be current, but not its thread, whose stopping stalls each bundle up to 200 ms.
        sampler = self._processor.state_sampler
        sampler.start = lambda: statesampler.set_current_tracker(sampler)

    def process(self, bundle: Bundle) -> Written:
        while bundle:  # a splittable DoFn may hand part of its work back
            self._channel.unread = bundle
            bundle = [rest.application.element for rest in self._processor.process_bundle("bundle")[0]]
        written: Written = self._channel.written
        self._channel.unread, self._channel.written = [], []
        return written

    def finish(self) -> list[bytes]:
        """Tear the DoFns down, and give the metrics of all their bundles as encoded MonitoringInfos."""
        self._processor.finalize_bundle()
        metrics = [info.SerializeToString() for info in self._processor.monitoring_infos()]
        self._processor.shutdown()
        self._processor = self._channel = None
        return metrics


class _Channel:
    """As much of Beam's DataChannel as a batch stage uses."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.unread: Bundle = []
        self.written: Written = []

    def input_elements(self, *_: object) -> Iterator[Any]:
        return (beam_fn_api_pb2.Elements.Data(transform_id=self._stage.reader, data=data) for data in self.unread)

    def output_stream(self, _: str, writer: str) -> data_plane.ClosableOutputStream:
        def write(data: bytes) -> None:
            if data:
                self.written.append((self._stage.outputs[writer], data))

        return data_plane.ClosableOutputStream.create(write, write, 0)


class _SideInputs:
    """As much of Beam's state handler as side inputs use."""

    def __init__(self, stage: Stage, buffers: Mapping[bytes, Bundle], coders: Any) -> None:
        self._encoded = {use: (buffers[name], coders[coder]) for use, (name, coder) in stage.side_inputs.items()}
        self._decoded: dict[tuple[str, str], dict[tuple[bytes, bytes], list[object]]] = {}

    def blocking_get(self, state_key: Any, _coder: object) -> list[object]:
        is_keyed = state_key.HasField("multimap_side_input")
        asked = state_key.multimap_side_input if is_keyed else state_key.iterable_side_input
        use = asked.transform_id, asked.side_input_id
        if use not in self._decoded:
            self._decoded[use] = _by_window_and_key(*self._encoded.pop(use), is_keyed=is_keyed)
        return self._decoded[use].get((asked.window, asked.key if is_keyed else b""), [])


def _by_window_and_key(pieces: Bundle, coder: Any, is_keyed: bool) -> dict[tuple[bytes, bytes], list[object]]:
    values = collections.defaultdict(list)
    for data in pieces:
        for element in coder.get_impl().decode_all(data):
            key = coder.key_coder().get_impl().encode_nested(element.value[0]) if is_keyed else b""
            for window in element.windows:
                values[coder.window_coder.encode(window), key].append(element.value[1] if is_keyed else element.value)
    return values
