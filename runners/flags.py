"""Beam's command-line flags, read strictly: Beam itself only warns about one that it does not know."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

from ..core.errors import JobError, suggestion


class _Parser(_BeamArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise JobError(f"The command is wrong: {message}.")


def checked_flags(flags: Sequence[str]) -> list[str]:
    """The flags in Beam's spelling. Each must be one that a Beam module imported so far defines."""
    parser = _Parser(allow_abbrev=False, add_help=False)
    for group in {str(group): group for group in PipelineOptions.__subclasses__()}.values():
        group._add_argparse_args(parser)
    respelt = list(_respell(flags, parser._option_string_actions))
    parser.parse_args(respelt)
    return respelt


def _respell(flags: Sequence[str], actions: Mapping[str, argparse.Action]) -> Iterator[str]:
    for flag in flags:
        if not flag.startswith("--"):
            yield flag
            continue
        typed, equals, value = flag.partition("=")
        name = typed if typed in actions else "--" + typed[2:].replace("-", "_")
        if name not in actions:
            raise JobError(f"{typed} is not a flag of augbeam or of this Beam runner.{suggestion(name, actions)}")
        if name == "--dry_run":  # a switch, but Beam wants a value and takes even "false" for yes
            yield from [] if value.lower() == "false" else ["--dry_run=true"]
        elif actions[name].nargs != 0 or value.lower() not in ("true", "false"):
            yield name + equals + value
        elif value.lower() == "true":  # a Flex Template gives every flag a value, a switch too
            yield name
        else:
            yield from _opposite(actions[name], actions)


def _opposite(switch: argparse.Action, actions: Mapping[str, argparse.Action]) -> list[str]:
    """The switch that says the reverse, as --no_use_public_ips does. Without one, leaving a switch out says so."""
    pairs = actions.items()
    return [name for name, other in pairs if other.dest == switch.dest and other.const is (not switch.const)][:1]
