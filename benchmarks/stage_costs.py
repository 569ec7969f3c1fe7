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

    def metered(stage, side_buffers, bundles, workers, deliver):
        start, sizes = time.process_time(), []

        def weigh(written):
            sizes.extend(len(data) for _, data in written)
            deliver(written)

        metrics = run_stage(stage, side_buffers, bundles, workers, weigh)
        steps = beam_fn_api_pb2.ProcessBundleDescriptor.FromString(stage.steps).transforms
        named = sorted(
            {
                name
                for step in steps
                for name in re.findall("ReadParts|Cut|Augment/Augment|Encode|WriteShards|Commit", step)
            }
        )
        costs.append((", ".join(named) or "other", time.process_time() - start, sum(sizes)))
        return metrics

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
