"""Follows a page of the manual in the current folder, and compares what is printed with what the page shows.

A `yaml` block is saved under the name in its first line. A `console` block's commands are run. A `python` block is run,
unless it needs PyTorch, and must print the `text` block after it. A line `...` stands for any lines.

After a change to what augbeam prints, `UPDATE_GUIDES=1 pytest tests/end_to_end/test_guides.py` rewrites each output
that no longer matches, in full. Shorten it again with `...`.
"""

import contextlib
import io
import os
import re
import shlex
from pathlib import Path

from commands import call

from augbeam.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PROGRESS = re.compile(r"^[A-Z][a-z ]+: \d+%.*\n", re.MULTILINE)
SIZE = re.compile(r"[\d.,]+ (?:bytes|[kMG]B)\b")


def blocks(page, language):
    return [text for kind, text in BLOCK.findall((ROOT / "docs" / page).read_text()) if kind == language]


def output_of(command):
    program, *arguments = shlex.split(command.replace("\\\n", ""))
    if program != "augbeam":
        return call(program, *arguments, env=os.environ | {"LC_ALL": "C"}).stdout
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
        status = main(arguments + ["--direct_num_workers=1"] * (arguments[0] == "run"))
    assert status == 0, printed.getvalue()
    return PROGRESS.sub("", printed.getvalue()).replace(str(Path.cwd()), "/data")


def checked(shown, printed):
    """What the page should show."""
    lines = SIZE.sub("SIZE", shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    if re.fullmatch(pattern, SIZE.sub("SIZE", printed)):
        return shown
    assert os.environ.get("UPDATE_GUIDES"), f"The page shows:\n{shown}\nThis was printed:\n{printed}"
    return printed


def follow(page):
    """Gives the variables that the page's Python leaves."""
    variables, printed = {}, []

    def run_block(match):
        kind, text = match.groups()
        if kind == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif kind == "console":
            text = COMMAND.sub(lambda one: f"$ {one[1]}\n{checked(one[2], output_of(one[1]))}", text)
        elif kind == "python" and "torch" not in text:
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(text, variables)
            printed.append(stream.getvalue())
        elif kind == "text":
            text = checked(text, printed.pop())
        return f"```{kind}\n{text}```"

    path = ROOT / "docs" / page
    before = path.read_text()
    if (after := BLOCK.sub(run_block, before)) != before:
        path.write_text(after)
    assert not any(printed)
    return variables
