"""Ordinary Beam graphs, on each runner that uses our harness. Functions are nested so that they travel by value."""

import collections
import os
import random
import uuid

import apache_beam as beam
import pytest
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.metrics import Metrics
from apache_beam.testing.util import BeamAssertException, assert_that, equal_to
from apache_beam.transforms import window
from stand_ins import dask_cluster

from augbeam.core.errors import JobError
from augbeam.runners import LocalRunner
from augbeam.runners.choose import choose_runner

pytestmark = pytest.mark.slow

SLOW = pytest.mark.slow


@pytest.fixture(
    scope="module", params=["threads", pytest.param("processes", marks=SLOW), pytest.param("dask", marks=SLOW)]
)
def run(request):
    if request.param == "dask":
        with dask_cluster() as cluster, pytest.MonkeyPatch.context() as patch:
            patch.setattr("augbeam.runners.dask_cluster.CHECKPOINT_BYTES", 100)  # so that both ways are used
            yield choose_runner([*cluster.flags, "--dask_npartitions=3"]).run
        return
    runner = LocalRunner(2, processes=request.param == "processes")

    def run(build):
        with beam.Pipeline(runner) as pipeline:
            build(pipeline)

    with runner.started(beam.options.pipeline_options.PipelineOptions([])):
        yield run


def test_tagged_counts_are_summed_and_fed_back_with_nothing_computed_twice(run, tmp_path):
    class Count(beam.DoFn):
        def start_bundle(self):
            self.seen = 0

        def process(self, number):
            (tmp_path / f"{number}-{uuid.uuid4()}").touch()
            self.seen += 1
            yield beam.pvalue.TaggedOutput("odd", ("odd", 1)) if number % 2 else number

        def finish_bundle(self):
            yield beam.pvalue.TaggedOutput("seen", window.GlobalWindows.windowed_value(("seen", self.seen)))

    def build(pipeline):
        out = pipeline | beam.Create(range(50)) | beam.ParDo(Count()).with_outputs("odd", "seen", "unused", main="even")
        totals = (out.odd, out.seen) | beam.Flatten() | beam.CombinePerKey(sum)
        total = beam.pvalue.AsSingleton(out.even | beam.CombineGlobally(sum))
        told = out.even | beam.Map(
            lambda n, all, by: (n, all, by["odd"], by["seen"]), total, beam.pvalue.AsDict(totals)
        )
        assert_that(told | beam.Reshuffle(), equal_to([(n, 600, 25, 50) for n in range(0, 50, 2)]), "told")
        assert_that(totals, equal_to([("odd", 25), ("seen", 50)]), "totals")

    run(build)
    assert sorted(int(file.name.split("-")[0]) for file in tmp_path.iterdir()) == list(range(50))


def test_each_kind_of_side_input(run):
    def build(pipeline):
        pairs = pipeline | "pairs" >> beam.Create([("a", 1), ("a", 2), ("b", 3)])
        nothing = pairs | beam.Filter(lambda _: False)
        seen = pairs | beam.Map(
            lambda pair, every, each, keyed, none, default: (
                len(every),
                len([*each]),
                sum(keyed[pair[0]]),
                none,
                default,
            ),
            beam.pvalue.AsList(pairs),
            beam.pvalue.AsIter((pairs, pairs) | beam.Flatten()),
            beam.pvalue.AsMultiMap(pairs),
            none=beam.pvalue.AsList(nothing),
            default=beam.pvalue.AsSingleton(nothing, "default"),
        )
        assert_that(seen, equal_to([(3, 6, 3, [], "default")] * 3))
        assert_that(nothing | beam.combiners.Count.Globally(), equal_to([0]), "count")
        assert_that(() | "of none" >> beam.Flatten(pipeline=pipeline), equal_to([]), "none")

    run(build)


def test_a_failed_assertion_fails_the_run(run):
    with pytest.raises(BeamAssertException):
        run(lambda pipeline: assert_that(pipeline | beam.Create([1, 2]), equal_to([1])))


def test_beams_own_file_sink_and_source(run, tmp_path):
    records = [b"%d" % n for n in range(100)]
    run(lambda pipeline: pipeline | beam.Create(records) | beam.io.WriteToTFRecord(f"{tmp_path}/a", num_shards=3))
    assert len(os.listdir(tmp_path)) == 3
    run(lambda pipeline: assert_that(pipeline | beam.io.ReadFromTFRecord(f"{tmp_path}/a*"), equal_to(records)))


def test_work_that_a_splittable_dofn_hands_back_is_done(run):
    class Ranges(beam.RestrictionProvider):
        def initial_restriction(self, count):
            return OffsetRange(0, count)

        def create_tracker(self, restriction):
            return OffsetRestrictionTracker(restriction)

        def restriction_size(self, _, restriction):
            return restriction.size()

    class OneAtATime(beam.DoFn):
        def process(self, _, tracker=beam.DoFn.RestrictionParam(Ranges())):  # noqa: B008
            if tracker.try_claim(number := tracker.current_restriction().start):
                yield number
                tracker.defer_remainder()

    run(lambda p: assert_that(p | beam.Create([3, 2]) | beam.ParDo(OneAtATime()), equal_to([0, 0, 1, 1, 2])))


def test_windows_that_merge(run):
    def build(pipeline):
        timed = pipeline | beam.Create([1, 2, 9, 10, 20]) | beam.Map(lambda n: window.TimestampedValue(("key", n), n))
        sums = timed | beam.WindowInto(window.Sessions(3)) | beam.GroupByKey() | beam.MapTuple(lambda _, ns: sum(ns))
        assert_that(sums, equal_to([3, 19, 20]))

    run(build)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_graph_gives_what_plain_python_does(run, seed):
    def build(pipeline):
        draw = random.Random(seed)
        made = [(pipeline | beam.Create(range(9)), list(range(9)))]
        for label in map(str, range(10)):
            (first, values), (second, others) = draw.choices(made, k=2)
            match draw.randrange(3):
                case 0:
                    made.append(((first, second) | label >> beam.Flatten(), values + others))
                case 1:
                    added = first | label >> beam.Map(lambda n, side: n + sum(side), beam.pvalue.AsIter(second))
                    made.append((added, [n + sum(others) for n in values]))
                case 2:
                    counts = first | label >> beam.combiners.Count.PerElement() | f"{label}." >> beam.Map(sum)
                    made.append((counts, list(map(sum, collections.Counter(values).items()))))
        for number, (collection, values) in enumerate(made[-4:]):
            assert_that(collection, equal_to(values), f"check {number}")

    run(build)


def test_state_and_timers_are_refused(run):
    with pytest.raises(JobError, match="state or timers"):
        run(lambda pipeline: pipeline | beam.Create([(1, 2)]) | beam.GroupIntoBatches(2))


def test_a_transform_that_nothing_implements_is_an_error(run):
    class Unknown(beam.PTransform):
        def expand(self, numbers):
            return beam.PCollection.from_(numbers)

        def to_runner_api_parameter(self, _):
            return "example:unknown:v1", None

    with pytest.raises(KeyError, match="example:unknown:v1"):
        run(lambda pipeline: pipeline | beam.Create([1]) | Unknown() | beam.Map(str))


def test_a_worker_builds_a_side_input_once_and_counts_every_bundle():
    def look(_, side):
        Metrics.counter("test", "seen").inc()
        side.append(None)  # the next bundle sees this only if it is given the same list
        return len(side)

    with beam.Pipeline(LocalRunner(workers=1)) as pipeline:
        side = beam.pvalue.AsList(pipeline | "side" >> beam.Create([None]))
        assert_that(pipeline | beam.Create(range(40)) | beam.Map(look, side), equal_to(list(range(2, 42))))
    assert [counter.committed for counter in pipeline.result.metrics().query()["counters"]] == [40]


@SLOW
def test_the_public_runner_starts_and_ends_its_own_processes():
    launcher = os.getpid()
    with beam.Pipeline(LocalRunner(workers=2)) as pipeline:
        assert_that(pipeline | beam.Create([1]) | beam.Map(lambda _: os.getpid() != launcher), equal_to([True]))
