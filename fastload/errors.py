"""The exceptions that fastload adds, and how any exception comes to name its sample."""

from __future__ import annotations

import types
from collections.abc import Generator
from typing import Any


class DecodeError(OSError):
    """A file is truncated, damaged, past a limit or not an image."""


class ModeError(DecodeError, ValueError):
    """A file is good, but 8-bit RGB would destroy its picture, so it needs a `mode`."""


class LoaderTimeout(TimeoutError, RuntimeError):
    """No batch came within the loader's `timeout`."""


class TooManyErrors(RuntimeError):
    """Nearly every sample fails, so that skipping them would hide a fault."""


class PythonBottleneck(UserWarning):
    """The loop loses much of its time to the user's own Python, which runs on its thread."""


class UnmarkedError(ValueError):
    """A fault in how a dataset makes all its samples, so that no `on_error` passes over it."""


class RunAgain(BaseException):
    """Ends a call whose deferred work has failed. It is to pass the user's `except Exception`."""


class Unrecordable(Exception):
    """A call cannot be recorded, so that its library has to make it at once."""


def name_sample(index: object, *paths: str | None) -> str:
    """How messages refer to a sample. A direct call has no index, and an array no path."""
    files = " and ".join(path for path in paths if path)
    if index is None:
        return files or "the image"
    return f"sample {index} ({files})" if files else f"sample {index}"


def named(error: Exception, index: object, *paths: str | None) -> Exception:
    """The error with the sample in its message, `.index` and `.path`, as the user is to get it."""
    if isinstance(error, StopIteration):
        cause, error = error, RuntimeError("StopIteration was raised, which would end the pass")
        error.__cause__ = cause
    own = vars(error)
    path, sample = paths[-1] if paths else None, name_sample(index, *paths)
    if "path" in own and own.get("index") is not None:  # a dataset may raise one object again
        pass
    elif isinstance(error, OSError) and error.errno:
        if path and error.filename is None:
            error.filename, sample = path, name_sample(index, *paths[:-1])
        error.strerror = f"{error.strerror} for {sample}"
    elif isinstance(type(error).__str__, types.FunctionType) or hasattr(
        error, "__dataclass_fields__"
    ):
        pass  # its message is of its own making
    elif len(error.args) <= 1 and not isinstance(error, KeyError):
        error.args = (f"{sample}: {error.args[0]}" if error.args else sample,)
    else:
        error.args = (*error.args, sample)
    if sample not in str(error):
        notes = [note for note in own.get("__notes__", ()) if not note.startswith("while loading")]
        own["__notes__"] = [*notes, f"while loading {sample}"]
    own.update(index=index, path=path or own.get("path"))
    return error


def raising(error: Exception) -> Generator[Any, None, Any]:
    """Puts an error off until its turn comes."""
    try:
        raise error
    finally:
        del error  # its traceback holds this frame, which would make a cycle
    yield
