"""Counts the requests and work files of a job on Dask, with its input and output on a loopback S3 stand-in.

    python benchmarks/store_requests.py JOB.yaml FOLDER_OF_RECORDS

The job runs on the first file and then on all, so the difference is what each further frame costs. Its batches
are made as large as those of a large job.
"""

import collections
import logging
import sys
import threading
from pathlib import Path
from unittest import mock

import distributed
from slow_store import Handler, Store

import augbeam


def counted(job: str, files: list[Path], scheduler: str) -> collections.Counter[str]:
    counts, work, answer = collections.Counter(), set(), Handler.answer

    def counting(handler, key, query, body):
        counts["requests"] += 1
        if handler.command == "PUT" and "/.augbeam/" in key and "/staged/" not in key:
            work.add(key)
        return answer(handler, key, query, body)

    with (
        Store({f"in/{file.name}": file.read_bytes() for file in files}, 0) as store,
        mock.patch.object(Handler, "answer", counting),
        mock.patch("augbeam.transforms.lineage.part_bytes", lambda _: 32 << 20),
        mock.patch("augbeam.transforms.augment._LEAST_WORK", 1 << 40),
    ):
        threading.Thread(target=store.serve_forever, daemon=True).start()
        flags = ["--runner=DaskRunner", f"--dask_client_address={scheduler}", "--s3_region_name=us-east-1"]
        flags += [f"--s3_endpoint_url=http://127.0.0.1:{store.server_port}"]
        flags += ["--s3_access_key_id=none", "--s3_secret_access_key=none"]
        paths = {"input.path": "s3://bucket/in", "output.path": "s3://bucket/out"}
        ledger = augbeam.run(augbeam.Job.from_file(job, paths), flags, progress=False).manifest["ledger"]
        store.shutdown()
    counts.update(frames=ledger["frames"]["read"], records=ledger["records"]["written"], work_files=len(work))
    print(dict(counts))
    return counts


def main(job: str, folder: str) -> None:
    files, loopback = sorted(Path(folder).iterdir()), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **loopback) as own:
        few, many = (counted(job, some, own.scheduler_address) for some in (files[:1], files))
    more = many - few
    print(
        f"Each further frame: {more['requests'] / more['frames']:.3f} requests and "
        f"{more['work_files'] / more['frames']:.3f} work files. "
        f"Each further record: {more['requests'] / more['records']:.3f} requests."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
