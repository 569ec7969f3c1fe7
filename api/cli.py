"""The `augbeam` command. Whatever is slow to import is imported by the command that needs it."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core.errors import AugbeamError, DataError, JobError

if TYPE_CHECKING:
    from .pipeline.job import Job

_TO_START = """to start:
  augbeam inspect DATA       says what you have, and ends with a job file: save that as job.yaml
  augbeam preview job.yaml   shows pictures and estimates, in seconds
  augbeam run job.yaml       writes the dataset, and a report

a job file:
  input: data
  split: {train: 0.8, val: 0.2}
  resize: 640
  augment:
    copies: 2
    steps:
      - Fliplr: 0.5
      - Affine: {rotate: [-10, 10]}
  output: {path: out, format: yolo}   # or coco; tfrecord is the default

docs/job-file.md has every setting."""


def main(argv: Sequence[str] | None = None) -> int:
    arguments, flags = _parser().parse_known_args(_spelt_out(sys.argv[1:] if argv is None else argv))
    try:
        if any(flag.startswith(("--s3_", "--s3-", "--aws_", "--aws-")) for flag in flags):
            from .runners.choose import choose_runner

            choose_runner(flags)  # any command may need these to reach S3, for the job file too
        elif flags and arguments.command not in (_run, _demo):
            raise JobError(f"This command does not take {flags[0]}. See --help.")
        arguments.command(arguments, flags)
    except AugbeamError as error:
        _say(f"augbeam: {error}")
        return error.exit_code
    except OSError as error:
        _say(f"augbeam: {f'{error.filename}: {error.strerror}' if error.filename else error}.")
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "augbeam",
        description="Prepare detection and video training data, from TFRecords, image folders or videos.",
        epilog=_TO_START,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Any, about: str, **more: Any) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=about, description=about, allow_abbrev=False, **more)
        one.set_defaults(command=function)
        return one

    def takes_job(one: argparse.ArgumentParser) -> None:
        one.add_argument("file", nargs="?", metavar="JOB.yaml")
        one.add_argument("--job", metavar="JOB.yaml", help="the same, for launchers that can pass only flags")
        one.add_argument("--input", action="extend", nargs="+", metavar="PATH", help="replaces input.path")
        one.add_argument("--output", metavar="DIR", help="replaces output.path")
        one.add_argument("--set", action="append", default=[], metavar="a.b=value", help="replaces any other value")

    beam = "Other flags, such as --runner or --direct_num_workers, go to Beam."
    run = command("run", _run, "run a job", epilog=beam)
    takes_job(run)
    run.add_argument("--overwrite", nargs="?", const="true", default="false", help="replace another job's output")
    inspect = command(
        "inspect", _inspect, "say what is in these records, images or videos, and what is wrong with them"
    )
    inspect.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs; or a job file")
    inspect.add_argument("--json", action="store_true", help="print the findings as JSON")
    inspect.add_argument("--annotations", metavar="PATH", help="as input.annotations in a job file")
    inspect.add_argument("--label-map", "--label_map", metavar="FILE", help="as input.label_map")
    inspect.add_argument("--set", action="append", default=[], metavar="a.b=value", help="any other key of `input`")
    preview = command("preview", _preview, "show a job's pictures, drops, size and time, from a sample")
    takes_job(preview)
    preview.add_argument("--page", default="preview.html", metavar="FILE", help="default: %(default)s")
    verify = command("verify", _verify, "re-read an output against its manifest")
    verify.add_argument("folder", metavar="DIR")
    demo = command("demo", _demo, "make a small sample, run a job on it, and say where the report is", epilog=beam)
    demo.add_argument("--folder", default="augbeam-demo", metavar="DIR", help="default: %(default)s")
    return parser


def _spelt_out(argv: Sequence[str]) -> list[str]:
    """`--overwrite` takes a value only after `=` or as true or false, so that it can stand before the job file."""
    following = [*argv[1:], ""]
    is_bare = [
        flag == "--overwrite" and after.lower() not in ("true", "false")
        for flag, after in zip(argv, following, strict=False)
    ]
    return ["--overwrite=true" if bare else flag for flag, bare in zip(argv, is_bare, strict=False)]


def _changes(assignments: Sequence[str], named: Mapping[str, Any]) -> dict[str, Any]:
    from .pipeline.job_yaml import parse

    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise JobError(f"--set {assignment}: write a key and its value, like augment.copies=3.")
        try:
            changes[key.strip()] = parse(text, "--set")
        except JobError:
            changes[key.strip()] = text  # such as a glob, which YAML would want in quotes
    return changes | {key: value for key, value in named.items() if value is not None}


def _job(arguments: argparse.Namespace) -> "Job":
    from .pipeline.job import Job

    if not arguments.file and not arguments.job and len(arguments.input or ()) > 1:
        arguments.file = arguments.input.pop()  # --input takes all the words after it
    if bool(arguments.file) == bool(arguments.job):
        raise JobError("Name one job file, as in: augbeam run job.yaml")
    paths = {"input.path": arguments.input, "output.path": arguments.output}
    return Job.from_file(arguments.file or arguments.job, _changes(arguments.set, paths))


def _inspect(arguments: argparse.Namespace, _: list[str]) -> None:
    from .pipeline.inspect.findings import inspect
    from .pipeline.inspect.text import as_text
    from .pipeline.job import Job
    from .pipeline.job_file import changed

    named = {"annotations": arguments.annotations, "label_map": arguments.label_map}
    changes = {f"input.{key.removeprefix('input.')}": value for key, value in _changes(arguments.set, named).items()}
    if arguments.paths[0].lower().endswith((".yaml", ".yml")):
        job = Job.from_file(arguments.paths[0], changes | {"output.path": "."})
    else:
        job = Job(**changed({"input": {"path": arguments.paths}, "output": "."}, changes))
    findings = inspect(job.input)
    print(json.dumps(findings, indent=1) if arguments.json else as_text(findings), flush=True)
    if not findings["records"]["good"]:
        raise DataError("No record can be used as it is; the findings say why.")


def _preview(arguments: argparse.Namespace, flags: list[str]) -> None:
    from .core.storage.locate import locate

    arguments.output = arguments.output or "."  # nothing is written there, so the job need not have one
    job = _job(arguments)
    _trim_imports(job, flags)
    from .pipeline.preview.page import preview
    from .runners.choose import choose_runner

    _say(preview(job, locate(arguments.page), choose_runner(flags, small=True).run))


def _run(arguments: argparse.Namespace, flags: list[str]) -> None:
    if (overwrite := arguments.overwrite.lower()) not in ("true", "false"):
        raise JobError(f"--overwrite is {arguments.overwrite!r}; it takes true, false or no value.")
    _run_job(_job(arguments), flags, overwrite == "true")


def _run_job(job: "Job", flags: list[str], overwrite: bool) -> None:
    _trim_imports(job, flags)
    from .core.manifest import Manifest
    from .running import run
    from .summary import summary

    result = run(job, flags, overwrite=overwrite)
    if result.was_done:
        _say("This job has already been run on this input, so nothing was changed.")
    if result.manifest:
        _say(summary(Manifest.model_validate(result.manifest), result.output))


def _trim_imports(job: "Job", flags: list[str]) -> None:
    from .core.storage.paths import is_remote
    from .runners.local.fast_import import trim_imports

    if not any(map(is_remote, job.paths)) and not any(flag.startswith("--runner") for flag in flags):
        trim_imports()


def _verify(arguments: argparse.Namespace, _: list[str]) -> None:
    from .core.storage.locate import locate
    from .pipeline.verify import differences

    if found := differences(locate(arguments.folder)):
        more = [f"and {len(found) - 20:,} more."] if found[20:] else []
        listed = "\n  ".join([f"{arguments.folder} is not what its manifest says:", *found[:20], *more])
        raise DataError(f"{listed}\nRun its job with --overwrite to make it again.")
    _say(f"{arguments.folder} matches its manifest.")


def _demo(arguments: argparse.Namespace, flags: list[str]) -> None:
    from .demo import write_sample, write_video_sample
    from .pipeline.job import Job

    folder = Path(arguments.folder)
    job = folder / "job.yaml"
    if not job.exists():
        if folder.exists() and any(folder.iterdir()):
            raise JobError(f"{folder} is not empty. Name another folder with --folder.")
        job = write_sample(folder)
    video_job = folder / "video.yaml"
    for one in (job, video_job if video_job.exists() else write_video_sample(folder)):
        _say(f"Running {one}, on a generated sample")
        _run_job(Job.from_file(one), flags, overwrite=False)


def _say(text: str) -> None:
    from .pipeline.report.units import printable

    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


def script() -> None:
    """The process as a whole."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        code = main()
    except KeyboardInterrupt:
        _say("augbeam: stopped." + " Run the same command again to finish the job." * ("run" in sys.argv[1:2]))
        code = 1
    sys.stdout.flush()
    os._exit(code)  # Beam's threads may still be at work, and unloading its modules is slow
