import os

import pytest
from apache_beam.options.pipeline_options import GoogleCloudOptions, WorkerOptions

from augbeam.core.errors import JobError
from augbeam.core.process import usable_cores
from augbeam.runners.choose import choose_runner


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--direct_num_worker", "2"], "--direct_num_worker is not a flag.*Did you mean '--direct_num_workers'"),
        (["--temp-locaton=gs://a/b"], "Did you mean '--temp_location'"),
        (["--direct_num_workers=many"], "invalid int value: 'many'"),
        (["--direct_num_workers=-1"], "cannot be negative"),
        (["--direct_running_mode=threads"], "multi_threading"),
        (["--direct_num_workers"], "expected one argument"),
        (["second.yaml"], "second.yaml"),
        (["-x"], "-x"),
        (["--runner=DataflwRunner"], "Did you mean 'DataflowRunner'"),
        (["--runner"], "use one of DirectRunner"),
        (["--streaming"], "batch jobs only"),
        (["--dry-run"], "the job would run"),
    ],
)
def test_a_wrong_flag_is_refused(flags, message):
    with pytest.raises(JobError, match=message):
        choose_runner(flags)


def test_flags_as_airflow_and_flex_templates_pass_them():
    flags = ["--runner=DirectRunner", "--labels=airflow-version=v3-4-1", "--max-num-workers", "7"]
    options = choose_runner([*flags, "--no_use_public_ips=true", "--no_auth=false", "--dry_run=false"]).options
    assert options.view_as(GoogleCloudOptions).labels == ["airflow-version=v3-4-1"]
    assert options.view_as(GoogleCloudOptions).no_auth is False
    assert options.view_as(WorkerOptions).max_num_workers == 7
    assert options.view_as(WorkerOptions).use_public_ips is False


@pytest.mark.parametrize(
    ("flag", "public"),
    [("--use_public_ips=false", False), ("--use-public-ips=True", True), ("--no_use_public_ips=false", True)],
)
def test_a_switch_with_a_value_is_honoured(flag, public):
    assert choose_runner([flag]).options.view_as(WorkerOptions).use_public_ips is public


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "400000 100000"}, 1),
        ("4:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 2),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_a_containers_quota_limits_the_cores(group, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {"proc/self/cgroup": group, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("cores", "flags", "small", "workers", "in_processes"),
    [
        (1, [], False, 1, False),
        (2, [], False, 2, True),
        (32, [], False, 32, True),
        (32, [], True, 32, False),
        (32, ["--direct_num_workers=1"], False, 1, False),
        (32, ["--direct_num_workers=0"], False, 32, True),
        (32, ["--direct-running-mode", "multi_threading"], False, 32, False),
        (32, ["--direct_running_mode=in_memory"], False, 1, False),
        (2, ["--direct_running_mode=multi_processing"], True, 2, True),
    ],
)
def test_a_process_for_each_core_unless_the_input_is_small(monkeypatch, cores, flags, small, workers, in_processes):
    monkeypatch.setattr("augbeam.runners.local.runner.usable_cores", lambda: cores)
    runner = choose_runner(flags, small)
    assert runner.is_local
    assert (runner.beam_runner.workers, runner.beam_runner.processes) == (workers, in_processes)
