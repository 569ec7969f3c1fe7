"""Runs the benchmarks, on generated input. Leave the machine idle meanwhile."""

import argparse
import importlib

SUITES = ("peers", "jobs", "features", "growth", "tfdata")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all")
parser.add_argument("only", nargs="?", help="for all but tfdata: the cases whose names hold this text")
arguments = parser.parse_args()
for suite in [arguments.suite] if arguments.suite else SUITES:
    importlib.import_module(f"benchmarks.{'beside_peers' if suite == 'peers' else suite}").main(
        *filter(None, [arguments.only])
    )
