"""From whatever a worker raised to what the user is told."""

import errno

from ..core.errors import AugbeamError


def unwrapped(error: BaseException) -> BaseException:
    """The error as a DoFn raised it. Beam raises a copy, with the step's name added to its text."""
    while "[while running '" in str(error) and error.__context__:
        error = error.__context__
    return error


def explain(error: BaseException) -> BaseException:
    """The error in plain words, if the system refused something."""
    if isinstance(error, MemoryError):
        return AugbeamError("A worker ran out of memory. Run fewer workers, or use a machine with more memory.")
    if not isinstance(error, OSError):
        return error
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return AugbeamError(
            f"The disk is full{place}. Free some space, or choose another output, and run the job again."
        )
    return AugbeamError(f"Reading or writing a file failed: {error.strerror or error}{place}.")
