"""What a frame costs in each fused stage of a job, on one core: processor time, and bytes sent to the next shuffle.

python benchmarks/stage_costs.py JOB.yaml INPUT
"""

import re
import sys
import tempfile
import time

from apache_beam.portability.api import beam_fn_api_pb2

import augbeam
from augbeam.runners.local import runner


def main(job: str, records: str) -> None:
    costs, run_stage = [], runner.run_stage

    def metered(stage, bundles, workers):
        start, size = time.process_time(), 0
        for result in run_stage(stage, bundles, workers):
            size += sum(len(data) for _, data in result)
            yield result
        steps = beam_fn_api_pb2.ProcessBundleDescriptor.FromString(stage).transforms
        named = sorted(
            {name for step in steps for name in re.findall("ReadPieces|Cut|Render|WriteShards|Commit", step)}
        )
        costs.append((", ".join(named) or "other", time.process_time() - start, size))

    runner.run_stage = metered
    with tempfile.TemporaryDirectory() as folder:
        changes = {"input.path": records, "output.path": f"{folder}/out"}
        manifest = augbeam.run(augbeam.Job.from_file(job, changes), ["--direct_num_workers=1"], progress=False).manifest
    frames, written = manifest["ledger"]["frames"]["read"], sum(shard["bytes"] for shard in manifest["shards"])
    print(f"A frame: {manifest['inputs']['bytes'] / frames:,.0f} bytes in, {written / frames:,.0f} bytes out")
    for name in dict.fromkeys(name for name, _, _ in costs):
        seconds, size = map(sum, zip(*(cost for own, *cost in costs if own == name), strict=True))
        print(f"{name:12} {seconds / frames * 1000:7.3f} ms {size / frames:8,.0f} bytes shuffled")


if __name__ == "__main__":
    main(*sys.argv[1:])
