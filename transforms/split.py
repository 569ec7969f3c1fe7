"""Clips to splits. Only references to the frames, and their signatures, are shuffled."""

import bisect
import functools
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import apache_beam as beam

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip, edited
from ..core.settings.split import KEEP, SplitSettings, in_order, split_for
from ..core.settings.window import WindowSettings
from ..core.split_summary import DIGESTS_FILE, GROUPS_FILE
from ..core.storage.locate import locate
from ..core.storage.location import Location
from ..core.storage.paths import absolute
from ..stages.commit import SideFile
from ..stages.frame_store import FrameStore
from ..stages.split import copies, files, videos
from ..stages.split.copies import Link, Overview, Sample
from ..stages.split.deal import Change, deal
from ..stages.split.groups import Group, Grouped, Row, Settled, gather
from ..stages.split.members import Grouping, Member
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Input, Stage
from .window import Keyed

_PACK = 2000  # members wait for a shuffle with their signatures


class Split(beam.PTransform[Any, Any]):
    """Gives each clip its `split`. `shares` is the value of a job file's `split`, and `settings` are more of its keys.

    `previous` is an earlier output, whose groups keep their splits.
    """

    def __init__(
        self, shares: Mapping[str, Any] | str = KEEP, previous: str | os.PathLike[str] | None = None, **settings: Any
    ) -> None:
        super().__init__()
        given = {"shares": shares} if isinstance(shares, str) else shares
        self._settings = SplitSettings.checked({**given, **settings} if settings else shares, "split")
        self._previous = locate(absolute(os.fspath(previous))) if previous else None

    @classmethod
    def of(cls, settings: SplitSettings, previous: Location | None) -> Self:
        made = cls()
        made._settings, made._previous = settings, previous
        return made

    def expand(self, clips: Any) -> Any:
        stage, settings = Stage.on_clips("Split", clips, Keyed(), self._settings), self._settings
        if len(stage.all(SplitSettings)) > 1:
            raise JobError("These clips have been through a Split already. Split them once, after any Flatten.")
        split_for(settings, _stated(stage))
        steps = _Steps(stage, settings)
        windows = stage.all(WindowSettings)
        grouping = Grouping(settings, bool(windows), any(one.has_a_rule for one in windows))

        def describe(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[Member]:
            return grouping(batch, store)

        members = stage.apply("Describe", clips, InBatches(stage.work, describe))
        sample = members | "Sample" >> beam.CombineGlobally(_Sampling())  # type: ignore[no-untyped-call]
        overview = sample | "Overview" >> beam.Map(Overview.of, videos.SAMPLE).with_output_types(Element)
        about = []
        if self._previous and settings.shares:
            members, rows = steps.with_previous(members, self._previous)
            about.append(rows)
        if grouping.guesses:
            members = steps.with_videos(members, overview)
        if settings.copies != "ignore":
            about.append(steps.copies(members, overview))
        return stage.finish(steps.dealt(members, about, overview))


def splits_of(stage: Stage) -> list[str]:
    """Those that were dealt before a stage, or else the input's own. The training split is the first."""
    dealt = [name for settings in stage.all(SplitSettings) for name in settings.shares or ()]
    return list(dict.fromkeys(dealt)) or in_order(_stated(stage))


def _stated(stage: Stage) -> list[str]:
    return [name for one in stage.all(Input) if one.source for name in one.source.splits]


class _Steps:
    def __init__(self, stage: Stage, settings: SplitSettings) -> None:
        self._stage, self._settings, self._splits = stage, settings, splits_of(stage)
        self._buckets = stage.input_bytes // stage.part_bytes + 1
        self._absent: list[Any] = []  # the previous output's digests that no member has

    def with_previous(self, members: Any, folder: Location) -> tuple[Any, Any]:
        """The members, each with the split that its picture had; and the rows of the earlier groups."""
        splits, buckets = self._splits, self._buckets
        if not all((folder / name).info() for name in (GROUPS_FILE, DIGESTS_FILE)):
            raise JobError(f"previous: {folder} has no {GROUPS_FILE} and {DIGESTS_FILE} to carry splits over from.")
        start = members.pipeline | "Previous" >> beam.Create([folder.path], reshuffle=False)
        digests = start | _each("ReadDigests", lambda _: files.read_digests(folder / DIGESTS_FILE, splits))
        rows = start | _each("ReadGroups", lambda _: files.read_groups(folder / GROUPS_FILE, splits))
        joined = _together("ByDigest", [members, digests], lambda one: one.digest % buckets)
        known = joined | _each("Earlier", lambda bucket: files.with_earlier_splits(bucket[1]))
        self._absent.append(known | _only("Absent", files.Digest))
        return known | _only("Present", Member), rows

    def with_videos(self, members: Any, overview: Any) -> Any:
        def judge(bucket: Any, whole: Any) -> Any:
            return videos.judge(bucket[1], whole.signatures, whole.clips)

        found = members | _each("Candidates", videos.candidates)
        series = _together("BySeries", [found], self._by(lambda one: "".join(one.series)))
        verdicts = series | _each("Judge", judge, beam.pvalue.AsSingleton(overview))
        joined = _together("ByName", [members, verdicts], self._by(lambda one: one.group))
        return joined | _each("Regroup", lambda bucket: videos.regrouped(bucket[1]))

    def copies(self, members: Any, overview: Any) -> Any:
        """Links between groups; or, where the input's splits are kept, leaks between them."""
        settings, splits = self._settings, self._splits

        def place(batch: Any, whole: Any) -> Any:
            return copies.in_regions(batch, whole.regions, settings)

        def compare(region: Any) -> Any:
            return copies.links(region[1]) if settings.shares else copies.leaks(region[1], splits)

        return (
            members
            | "Batch" >> beam.BatchElements(256, 256).with_output_types(Element)
            | _each("Place", place, beam.pvalue.AsSingleton(overview))
            | "ByRegion" >> Shuffle(_PACK)
            | _each("Compare", compare)
        )

    def dealt(self, members: Any, about: list[Any], overview: Any) -> Any:
        stage, settings, work = self._stage, self._settings, self._stage.work
        is_sample = stage.all(Input)[0].is_sample
        items = [members | _each("Lighten", _without_signatures), *about]
        by_group = _together("ByGroup", items, self._by(lambda one: one.group))
        made = stage.apply("Gather", by_group, _OnBucket(work, functools.partial(gather, settings=settings)))
        unsettled = _together("ToDealer", [made | _only("Unsettled", Group, Settled)], lambda _: 0)
        dealer = _OnBucket(work, functools.partial(deal, settings=settings, is_sample=is_sample))
        decided = stage.apply("Deal", unsettled, dealer)

        def finish(one: Any, changes: Any) -> Any:
            if isinstance(one, Grouped):
                yield one._replace(split=changes.get(one.group, one.split))

        grouped = made | _each("Assign", finish, beam.pvalue.AsDict(decided | _only("Changes", Change)))
        self._write_files([made | _only("Rows", Row), decided | _only("DealtRows", Row)], grouped, overview)
        return grouped | "Clips" >> beam.Map(lambda one: edited(one.clip, split=one.split)).with_output_types(Clip)

    def _write_files(self, rows: list[Any], grouped: Any, overview: Any) -> None:
        """Each worker sorts one range of the lines, so the files are the same however many workers there are."""
        stage, buckets = self._stage, self._buckets

        def in_range(row: Any, whole: Any) -> Any:
            yield bisect.bisect(whole.names, row.group), row

        ranges = rows | "AllRows" >> beam.Flatten() | _each("Ranges", in_range, beam.pvalue.AsSingleton(overview))
        header = overview | _each("Header", lambda _: [(-1, files.groups_text([Row._fields]))])
        lines = stage.apply("Groups", ranges | "ByRange" >> Shuffle(), _Lines(stage.work, files.groups_text))
        digests = grouped | _each("Digests", lambda one: [files.Digest(one.digest, one.split)])
        digests = _together("InOrder", [digests, *self._absent], lambda one: one.digest * buckets >> 64)
        stage.facts += [
            SideFile(GROUPS_FILE, (header, lines) | "WithHeader" >> beam.Flatten()),
            SideFile(DIGESTS_FILE, stage.apply("WriteDigests", digests, _Lines(stage.work, files.digests_text))),
        ]

    def _by(self, name: Callable[[Any], str]) -> Callable[[Any], int]:
        buckets = self._buckets
        return lambda one: zlib.crc32(name(one).encode(errors="backslashreplace")) % buckets


def _each(label: str, function: Callable[..., Iterable[Any]], *side_inputs: Any) -> Any:
    return label >> beam.FlatMap(lambda one, *sides: function(one, *sides), *side_inputs).with_output_types(Element)


def _only(label: str, *kinds: type) -> Any:
    return _each(label, lambda one: [one] if isinstance(one, kinds) else [])


def _together(label: str, inputs: list[Any], bucket: Callable[[Any], int]) -> Any:
    keyed = [one | _each(f"{label}{at}", lambda item: [(bucket(item), item)]) for at, one in enumerate(inputs)]
    return tuple(keyed) | label >> Shuffle(_PACK)


def _without_signatures(member: Member) -> Iterator[Member | Link]:
    yield member._replace(signatures=())
    for other in member.other_groups:
        yield from (Link(member.group, other), Link(other, member.group))


class _OnBucket(Counting):
    def __init__(self, work: Location, function: Callable[[Any, Ledger], Iterable[Any]]) -> None:
        super().__init__(work)
        self._function = function

    def process(self, bucket: Any) -> Iterator[Any]:
        yield from self._function(bucket[1], self.ledger)


class _Lines(Counting):
    def __init__(self, work: Location, text: Callable[[Any], bytes]) -> None:
        super().__init__(work)
        self._text = text

    def process(self, bucket: Any) -> Iterator[Any]:
        yield bucket[0], self.add(self._text(sorted(set(bucket[1]))))


class _Sampling(beam.CombineFn):
    def create_accumulator(self) -> Any:
        return Sample()

    def add_input(self, sample: Any, member: Any) -> Any:
        return sample.add(member)

    def merge_accumulators(self, samples: Any) -> Any:
        return functools.reduce(Sample.merge, samples, Sample())

    def extract_output(self, sample: Any) -> Any:
        return sample
