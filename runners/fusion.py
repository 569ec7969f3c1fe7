"""From a Beam graph to stages. A stage is a run of steps with no shuffle between them, which one worker can do alone.

Beam's optimizer does the fusing. Stages pass encoded elements to each other through named buffers.
"""

import graphlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_fn_api_pb2, beam_runner_api_pb2
from apache_beam.runners.pipeline_context import PipelineContext
from apache_beam.runners.portability.fn_api_runner import execution, fn_runner, translations
from apache_beam.runners.runner import PipelineRunner
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN, DATA_OUTPUT_URN
from apache_beam.transforms.environments import EmbeddedPythonEnvironment
from apache_beam.transforms.window import GlobalWindows

from ..core.errors import JobError

IMPULSE = translations.IMPULSE_BUFFER  # the buffer that a pipeline's first stages read
IMPULSE_ELEMENT = execution.ENCODED_IMPULSE_VALUE  # all that it holds


@dataclass(frozen=True)
class Stage:
    steps: bytes  # a ProcessBundleDescriptor
    reader: str  # the step that takes the input
    input: bytes  # the buffer that it reads
    outputs: dict[str, bytes]  # the buffer for each step that writes one
    side_inputs: dict[tuple[str, str], tuple[bytes, str]]  # the buffer and its coder's id, for each step and tag
    coder: Any  # of the elements in the input buffer
    grouping: tuple[Any, Any] | None  # after a GroupByKey: the coder of the groups, and the windowing

    @property
    def side_buffers(self) -> set[bytes]:
        return {buffer for buffer, _ in self.side_inputs.values()}

    def new_input(self) -> Any:
        """Takes encoded elements with `append`. `partition(n)` gives n bundles of them, grouped if they must be."""
        if self.grouping:
            return execution.GroupingBuffer(self.coder, *self.grouping)
        return execution.ListBuffer(self.coder.get_impl())

    def pairs(self, data: bytes) -> Iterator[tuple[bytes, object, bytes]]:
        """Of each element that is to be grouped: its encoded key, its value, and all of it, encoded."""
        coder, key_coder = self.coder.get_impl(), self.coder.key_coder().get_impl()
        for pair in coder.decode_all(data):
            yield key_coder.encode(pair.value[0]), pair.value[1], coder.encode_nested(pair)

    def by_key(self, data: bytes) -> Iterator[tuple[object, bytes]]:
        """Each encoded element that is to be grouped, after what decides which worker of a cluster gets it.

        A cluster may run a lost task again, and each element must then go where it went before. Reshuffle's keys are
        drawn at random, so there the value decides.
        """
        is_reshuffle = "ReshufflePerKey/GroupByKey" in self.reader
        for key, value, pair in self.pairs(data):
            yield zlib.crc32(repr(value).encode()) if is_reshuffle else key, pair


class StageRunner(PipelineRunner):
    """A Beam runner that is given the graph in its portable form, to be run by `harness.Harness`."""

    def default_environment(self, options: object) -> Any:
        return EmbeddedPythonEnvironment.default()


def fuse(pipeline: Any) -> list[Stage]:
    """The stages of a portable graph, each after those whose output it reads."""
    if common_urns.requirements.REQUIRES_STATEFUL_PROCESSING.urn in pipeline.requirements:
        raise JobError(
            "This runner cannot run a DoFn that has state or timers, as GroupIntoBatches has. "
            "Use GroupByKey or BatchElements in its place, or one of Beam's own runners."
        )
    context, fused = fn_runner.FnApiRunner().create_stages(pipeline)
    objects = PipelineContext(context.components)
    stages = [_stage(one.transforms, context, objects) for one in fused]
    order = graphlib.TopologicalSorter[int]()
    for number, stage in enumerate(stages):
        needs = {stage.input, *stage.side_buffers}
        order.add(number, *(n for n, other in enumerate(stages) if needs.intersection(other.outputs.values())))
    return [stages[number] for number in order.static_order()]


def _stage(steps: list[Any], context: Any, objects: Any) -> Stage:
    parts, coder_ids = context.components, context.data_channel_coders
    (reader,) = (step for step in steps if step.spec.urn == DATA_INPUT_URN)
    writers = [step for step in steps if step.spec.urn == DATA_OUTPUT_URN]
    source, outputs = reader.spec.payload, {step.unique_name: step.spec.payload for step in writers}
    for step in (reader, *writers):  # the harness expects a coder here, where the optimizer names the buffer
        (collection,) = (step.inputs or step.outputs).values()
        step.spec.payload = beam_fn_api_pb2.RemoteGrpcPort(coder_id=coder_ids[collection]).SerializeToString()
    side_inputs = {
        (step.unique_name, tag): (translations.create_buffer_id(step.inputs[tag]), coder_ids[step.inputs[tag]])
        for step in steps
        if step.spec.urn in translations.PAR_DO_URNS
        for tag in beam_runner_api_pb2.ParDoPayload.FromString(step.spec.payload).side_inputs
    }
    descriptor = beam_fn_api_pb2.ProcessBundleDescriptor(
        transforms={step.unique_name: step for step in steps},
        pcollections=parts.pcollections,
        coders=parts.coders,
        windowing_strategies=parts.windowing_strategies,
        environments=parts.environments,
    )
    coder, grouping = _input_coders(source, *reader.outputs.values(), context=context, objects=objects)
    return Stage(descriptor.SerializeToString(), reader.unique_name, source, outputs, side_inputs, coder, grouping)


def _input_coders(buffer: bytes, read: str, *, context: Any, objects: Any) -> tuple[Any, tuple[Any, Any] | None]:
    def coder(collection: str, leave_pickled: bool = True) -> Any:
        name = context.data_channel_coders[collection]
        return objects.coders[context.safe_coders.get(name, name) if leave_pickled else name]

    kind, _, step = buffer.decode().partition(":")
    if kind != "group":
        return coder(read), None
    (written,) = context.components.transforms[step].inputs.values()
    windowing = objects.windowing_strategies[context.components.pcollections[written].windowing_strategy_id]
    is_global = isinstance(windowing.windowfn, GlobalWindows)  # other windows must be decoded to be merged
    return coder(written, is_global), (coder(read, is_global), windowing)
