"""The exceptions that fastload adds, and how any exception comes to name its sample."""

from __future__ import annotations


class DecodeError(OSError):
    """A file is truncated, damaged, past a limit or not an image."""


class LoaderTimeout(TimeoutError, RuntimeError):
    """No batch came within the loader's `timeout`."""


def name_sample(index: object, *paths: str | None) -> str:
    """How messages refer to a sample. A direct call has no index, and an array no path."""
    files = " and ".join(path for path in paths if path)
    if index is None:
        return files or "the image"
    return f"sample {index} ({files})" if files else f"sample {index}"


def blame(error: Exception, index: object, *paths: str | None) -> Exception:
    """Puts the sample into the message of an error of ours, and into `.index` and `.path`."""
    path = paths[-1] if paths else None
    if isinstance(error, OSError) and error.errno:
        where = f" for {name_sample(index, *paths[:-1])}" if index is not None else ""
        error = OSError(error.errno, f"{error.strerror}{where}", path)
    else:
        error.args = (f"{name_sample(index, *paths)}: {error}",)
    vars(error).update(index=index, path=path)
    return error
