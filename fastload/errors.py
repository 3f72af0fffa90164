"""The exceptions that fastload adds, and how any exception comes to name its sample."""

from __future__ import annotations


class DecodeError(OSError):
    """A file is truncated, damaged, past a limit or not an image."""


class LoaderTimeout(TimeoutError, RuntimeError):
    """No batch came within the loader's `timeout`."""


def name_sample(index: object, path: str | None) -> str:
    """How messages refer to a sample. A direct call has no index, and an array no path."""
    if index is None:
        return path or "the image"
    return f"sample {index} ({path})" if path else f"sample {index}"


def blame(error: Exception, index: object, path: str | None) -> Exception:
    """Puts the sample into the message of an error of ours, and into `.index` and `.path`."""
    if isinstance(error, OSError) and error.errno:
        where = "" if index is None else f" (sample {index})"
        error = OSError(error.errno, f"{error.strerror}{where}", path)
    else:
        error.args = (f"{name_sample(index, path)}: {error}",)
    vars(error).update(index=index, path=path)
    return error
