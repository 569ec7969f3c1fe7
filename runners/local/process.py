"""A harness in a process of its own. It talks to the launcher over an inherited socket pair, so nothing listens."""

import contextlib
import dataclasses
import gc
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
import types
from collections.abc import Mapping
from multiprocessing.connection import Connection, Pipe
from typing import TYPE_CHECKING, cast

from ...core.errors import AugbeamError
from ..failures import unwrapped
from .fast_import import ONE_THREAD, collect_garbage_rarely, trim_imports

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

    from ..fusion import Stage
    from ..harness import Bundle, Written


class WorkerProcess:
    """The launcher's side: a Harness's methods, called in the other process."""

    def __init__(self, options: "PipelineOptions", trim_beam: bool) -> None:
        self._connection, theirs = Pipe()
        # Nothing is written to this pipe. It closes however the launcher ends, which tells the worker to exit.
        exit_pipe, self._exit_pipe = Pipe(duplex=False)
        self._status: int | None = None
        self._waiting = threading.Lock()
        with theirs, exit_pipe:
            self._pid = (_fork if _is_one_thread() else _spawn)(theirs.fileno(), exit_pipe.fileno())
        with contextlib.suppress(ConnectionError):  # it is dead already, and the first call will say how
            self._connection.send(trim_beam)
            self._connection.send((options, _script_classes()))

    def start(self, stage: "Stage", side_buffers: Mapping[bytes, "Bundle"]) -> None:
        # A worker does no grouping, and a user's own window or coder class might not pickle.
        self._call("start", dataclasses.replace(stage, coder=None, grouping=None), side_buffers)

    def process(self, bundle: "Bundle") -> "Written":
        return cast("Written", self._call("process", bundle))

    def finish(self) -> list[bytes]:
        return cast(list[bytes], self._call("finish"))

    def kill(self) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        self._wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._exit_pipe.close()

    def _wait(self) -> int:
        with self._waiting:
            if self._status is None:
                self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            return self._status

    def _call(self, method: str, *arguments: object) -> object:
        try:
            self._connection.send((method, arguments))
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._death() from None
        if error:
            raise error
        return result

    def _death(self) -> AugbeamError:
        status = self._wait()
        how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        hint = " If memory ran out, lower --direct_num_workers." if status == -signal.SIGKILL else ""
        return AugbeamError(f"Worker process {self._pid} {how} before the job was done. Run it again.{hint}")


def _script_classes() -> dict[str, bytes]:
    """The classes that the running script defines, by value. Elements of such a class are pickled by its name."""
    from apache_beam.internal import pickler

    classes = {}
    for name, value in list(vars(sys.modules["__main__"]).items()):
        if isinstance(value, type) and value.__module__ == "__main__":
            with contextlib.suppress(TypeError, pickle.PicklingError):  # then no DoFn can use it either
                classes[name] = pickler.dumps(value)
    return classes


def _is_one_thread() -> bool:
    """Only then is a fork safe, since no library's lock can be held by a thread that the copy will not have."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1


def _fork(connection: int, exit_pipe: int) -> int:
    """A copy of the launcher has Beam and imgaug imported already, which saves a second."""
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)  # Ctrl-C is the launcher's to handle
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()  # the launcher's objects are never collected here, so they do not close what is opened next
        for name in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, connection, exit_pipe}:
            with contextlib.suppress(OSError):  # among them are the other workers' pipes and the output's lock
                os.close(name)
        _serve(Connection(connection), exit_pipe)
    finally:
        os._exit(1)


def _spawn(connection: int, exit_pipe: int) -> int:
    for name in (connection, exit_pipe):
        os.set_inheritable(name, True)
    command = [sys.executable, "-P", "-m", __name__, str(connection), str(exit_pipe)]
    environment = ONE_THREAD | dict(os.environ, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))
    return os.posix_spawn(sys.executable, command, environment, setpgroup=0)


def _serve(connection: Connection, exit_pipe: int) -> None:
    threading.Thread(target=_exit_with_launcher, args=(exit_pipe,), daemon=True).start()
    collect_garbage_rarely()
    if connection.recv():
        trim_imports()
    from apache_beam.internal import pickler
    from apache_beam.io.filesystems import FileSystems

    from ..harness import Harness

    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    options, classes = connection.recv()
    FileSystems.set_options(options)
    if __name__ == "__main__":  # a new interpreter, which has not run the user's script
        sys.modules["__main__"] = script = types.ModuleType("__main__")
        vars(script).update({name: pickler.loads(pickled) for name, pickled in classes.items()})
    harness = Harness()
    reply: tuple[object, BaseException | None]
    while True:
        method, arguments = connection.recv()
        try:
            reply = getattr(harness, method)(*arguments), None
        except Exception as error:
            reply = None, _portable(unwrapped(error))
        sys.stdout.flush()  # this process ends by being killed
        connection.send(reply)


def _exit_with_launcher(exit_pipe: int) -> None:
    os.read(exit_pipe, 1)
    os._exit(1)


def _portable(error: BaseException) -> BaseException:
    """The error in a form that survives pickling, with its traceback as a note unless it is one of ours."""
    trace = "".join(traceback.format_exception(error))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(trace)
    if not isinstance(copy, AugbeamError):
        copy.add_note(f"In a worker process:\n{trace}")
    return copy


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
    except (EOFError, ConnectionError):
        os._exit(1)  # the launcher is gone
