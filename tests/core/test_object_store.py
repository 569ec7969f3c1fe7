"""Object stores behave as local files do, without a round trip or a large buffer for each reference."""

import io
import random
import threading

import pytest
from apache_beam.io.aws import s3filesystem  # noqa: F401
from apache_beam.io.filesystems import FileSystems

from augbeam.core.errors import DataError
from augbeam.core.storage import object_store
from augbeam.core.storage.location import Blob, LocalFile, checksum, fetch
from augbeam.core.storage.object_store import ObjectFile

DATA = random.Random(0).randbytes(3_000_000)


@pytest.fixture(params=["gcs", "s3"])
def folder(request):
    return ObjectFile(request.getfixturevalue(request.param))


def blob_at(file, offset, length):
    return Blob(file, offset, length, checksum(DATA[offset : offset + length]))


def names(folder, files):
    return [file.path.removeprefix(f"{folder}/") for file in files]


@pytest.mark.parametrize("name", ["a.gz", "with space/é+%20#?.bin"])
@pytest.mark.parametrize("size", [0, 5])
def test_bytes_come_back_as_written(folder, name, size):
    (folder / name).write(DATA[:size])
    assert (folder / name).read() == DATA[:size]
    with (folder / name).open() as file:
        assert file.read() == DATA[:size]
    assert folder.walk() == [(folder / name).info()]
    assert folder.walk()[0].size == size


def test_a_file_too_long_for_memory_or_one_request(folder):
    (folder / "long").write(DATA * 12)
    assert (folder / "long").read() == DATA * 12


def test_beam_reads_what_was_written(s3):
    ObjectFile(f"{s3}/a").write(DATA)
    assert FileSystems.open(f"{s3}/a").read() == DATA


def test_a_missing_file(folder):
    missing = folder / "missing"
    assert missing.info() is None and missing.walk() == [] and missing.glob() == []
    for use in (missing.read, missing.open, lambda: ObjectFile.move([(missing, folder / "b")])):
        with pytest.raises(FileNotFoundError, match="missing"):
            use()
    ObjectFile.delete([missing])
    missing.delete_tree()


def test_a_failed_write_leaves_the_old_file(folder):
    (folder / "a").write(b"old")
    with pytest.raises(ZeroDivisionError), (folder / "a").create() as file:
        file.write(DATA)
        raise ZeroDivisionError
    assert (folder / "a").read() == b"old"


def test_the_version_changes_with_the_bytes(folder):
    (folder / "a").write(b"one")
    before = (folder / "a").info()
    (folder / "a").write(b"two")
    assert (folder / "a").info().version != before.version


def test_globs_match_as_on_a_disk(folder, tmp_path):
    disk = LocalFile(str(tmp_path))
    for name in ("a1.rec", "a2.rec", "b.txt", ".c.rec", "d/a3.rec", "d/e/a4.rec", "d2/a5.rec", ".work/a6.rec"):
        (folder / name).write(b"x")
        (disk / name).write(b"x")
    for pattern in (
        "*",
        "*.rec",
        "a?.rec",
        "a[1].rec",
        "d",
        "d*",
        "*/*.rec",
        "**/*.rec",
        "d/**/a*",
        ".*",
        "a1.rec",
        "a",
    ):
        assert names(folder, (folder / pattern).glob()) == names(disk, (disk / pattern).glob()), pattern


def test_move_replaces_and_delete_tree_spares_a_folder_with_a_longer_name(folder):
    for name in ("work/a", "work/b", "work2/c", "a"):
        (folder / name).write(name.encode())
    ObjectFile.move([(folder / "work/a", folder / "a")])
    assert (folder / "a").read() == b"work/a" and (folder / "work/a").info() is None
    (folder / "work").delete_tree()
    assert names(folder, [file.location for file in folder.walk()]) == ["a", "work2/c"]


def test_a_failed_move_keeps_every_source(s3, moto):
    moves = [(ObjectFile(f"{s3}/from{n}"), ObjectFile(f"{s3}/to{n}")) for n in range(3)]
    for source, _ in moves:
        source.write(b"x")
    moto.before = lambda environ: environ["PATH_INFO"].endswith("to2") and "403 Forbidden"
    with pytest.raises(PermissionError, match="credentials"):
        ObjectFile.move(moves)
    assert all(source.info() for source, _ in moves)


def test_seeks_and_reads_agree_with_a_buffer(folder):
    (folder / "a").write(DATA)
    draws, oracle = random.Random(1), io.BytesIO(DATA)
    with (folder / "a").open() as file:
        assert file.seek(0, io.SEEK_END) == oracle.seek(0, io.SEEK_END)
        for _ in range(60):
            if draws.random() < 0.4:
                place = draws.choice(
                    [draws.randrange(len(DATA) + 9), max(0, oracle.tell() + draws.randint(-9000, 9000))]
                )
                assert file.seek(place) == oracle.seek(place)
            size = draws.choice([0, 12, 5000, 200_000])
            assert file.read(size) == oracle.read(size)
            assert file.tell() == oracle.tell()


def test_blobs_come_in_the_order_asked(folder, monkeypatch):
    monkeypatch.setattr(object_store, "LOOKAHEAD", 500_000)
    files, draws = [folder / "a", folder / "b"], random.Random(2)
    for file in files:
        file.write(DATA)
    blobs = [
        blob_at(draws.choice(files), draws.randrange(900_000), draws.choice([0, 7, 60_000])) for _ in range(80)
    ] * 2
    assert list(fetch(blobs)) == [DATA[blob.offset :][: blob.length] for blob in blobs]


def test_a_file_that_shrank_is_noticed(folder):
    (folder / "a").write(DATA[:100])
    with pytest.raises(DataError, match="changed while the job ran"):
        list(fetch([blob_at(folder / "a", 5000, 100)]))


def test_neighbours_share_a_request_in_any_order(s3, moto):
    file = ObjectFile(f"{s3}/a")
    file.write(DATA)
    blobs = [blob_at(file, offset, 9000) for offset in range(0, 2_000_000, 10_000)]
    random.Random(3).shuffle(blobs)
    assert len(list(fetch(blobs))) == 200
    assert [size for _, size in moto.downloads] == [1_999_000]


def test_distant_blobs_are_fetched_together_and_exactly(s3, moto):
    file = ObjectFile(f"{s3}/a")
    file.write(DATA)
    all_asked = threading.Barrier(20, timeout=30)
    moto.before = lambda _: all_asked.wait() and None
    list(fetch([blob_at(file, offset, 1000) for offset in range(0, 2_000_000, 100_000)]))
    assert [size for _, size in moto.downloads] == [1000] * 20


def test_only_a_bounded_amount_is_fetched_ahead(s3, moto, monkeypatch):
    monkeypatch.setattr(object_store, "LOOKAHEAD", 100_000)
    file = ObjectFile(f"{s3}/a")
    file.write(DATA)
    next(fetch([blob_at(file, offset, 50_000) for offset in range(0, 3_000_000, 50_000)]))
    with file.open() as opened:
        opened.read(12)
    assert sum(size for _, size in moto.downloads) <= 200_000 + object_store.FIRST_REQUEST
