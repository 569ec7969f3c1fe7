"""Object stores behave as local files do, without a round trip or a large buffer for each reference."""

import gzip
import io
import random
import threading

import pytest
from apache_beam.io.aws import s3filesystem  # noqa: F401
from apache_beam.io.filesystems import FileSystems
from google.cloud import storage

from augbeam.core.errors import DataError
from augbeam.core.storage import object_store
from augbeam.core.storage import s3 as s3_client
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.location import Blob, checksum, fetch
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


@pytest.mark.slow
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
        "d/e",
        "*/e/*",
        "a*/*",
        "*/**/a4.rec",
    ):
        assert names(folder, (folder / pattern).glob()) == names(disk, (disk / pattern).glob()), pattern


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_glob_lists_only_the_folders_that_it_enters(s3, moto):
    folder = ObjectFile(s3)
    for name in ("labels.json", "a/gt/1.txt", *(f"unrelated/deep/{n}" for n in range(30))):
        (folder / name).write(b"x")
    assert names(folder, (folder / "*.json").glob() + (folder / "*/gt/*").glob()) == ["labels.json", "a/gt/1.txt"]
    listed = sum(size for _, size in moto.downloads)
    (folder / "unrelated").walk()
    assert listed < (sum(size for _, size in moto.downloads) - listed) / 2


def upload_encoded(url, packed):
    blob = storage.Blob.from_uri(url, storage.Client.create_anonymous_client())
    blob.content_encoding = "gzip"
    blob.upload_from_string(packed)
    return ObjectFile(url)


def test_an_object_that_gcs_holds_encoded_is_the_file_that_was_uploaded(gcs):
    text = DATA[:100_000].hex().encode() * 3
    file = upload_encoded(f"{gcs}/labels.json", gzip.compress(text))
    assert file.read() == text and [found.size for found in (file.info(), *file.parent.walk())] == [len(text)] * 2
    with file.open() as opened:
        assert opened.read(5) == text[:5] and opened.seek(-9, io.SEEK_END) and opened.read() == text[-9:]


def test_an_encoded_object_whose_size_cannot_be_known_is_not_cut_short(gcs):
    file = upload_encoded(f"{gcs}/labels.json", gzip.compress(b"first part") + gzip.compress(b"second"))
    with pytest.raises(OSError, match="upload it without an encoding"), file.open() as opened:
        opened.read()


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(s3_client, "LONGEST_PAUSE", 0.001)


def answer_first(moto, method, reply, times):
    left = iter([reply] * times)
    moto.before = lambda environ: environ["REQUEST_METHOD"] == method and next(left, None)
    return left


def test_s3_is_asked_until_it_is_no_longer_busy(s3, moto, short_pauses):
    first, second = ObjectFile(f"{s3}/a"), ObjectFile(f"{s3}/b")
    uses = [("PUT", lambda: first.write(DATA[:999])), ("HEAD", first.info), ("GET", first.parent.walk)]
    for method, use in [*uses, ("PUT", lambda: ObjectFile.move([(first, second)]))]:
        left = answer_first(moto, method, "503 Slow Down", times=12)
        use()
        assert not list(left)
    answer_first(moto, "GET", ("200 OK", b"cut", 999), times=5)
    assert second.read() == DATA[:999]


def test_one_busy_key_in_a_batch_delete_is_tried_again(s3, moto, short_pauses):
    (file := ObjectFile(f"{s3}/a")).write(b"x")
    body = b"<DeleteResult><Error><Key>a</Key><Code>SlowDown</Code><Message>Wait</Message></Error></DeleteResult>"
    answer_first(moto, "POST", ("200 OK", body, len(body)), times=5)
    ObjectFile.delete([file])
    assert file.info() is None


def test_retries_end_at_a_deadline_and_a_refusal_has_none(s3, moto, short_pauses, monkeypatch):
    left = answer_first(moto, "GET", "403 Forbidden", times=2)
    with pytest.raises(PermissionError):
        ObjectFile(f"{s3}/a").read()
    assert len(list(left)) == 1
    monkeypatch.setattr(s3_client, "RETRY_SECONDS", 0.05)
    moto.before = lambda _: "503 Slow Down"
    with pytest.raises(OSError, match="503"):
        ObjectFile(f"{s3}/a").read()


def test_scan_finds_what_walk_does(folder, tmp_path):
    for place in (folder, LocalFile(str(tmp_path / "new"))):
        assert list(place.scan()) == []
        for name in ("a", "b/c", "b/.d/e"):
            (place / name).write(b"x")
        assert sorted(place.scan()) == place.walk() and len(place.walk()) == 3
