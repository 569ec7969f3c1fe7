import pytest
from apache_beam.options.pipeline_options import GoogleCloudOptions, WorkerOptions

from augbeam.core.errors import JobError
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
