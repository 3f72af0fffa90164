# cython: language_level=3, auto_pickle=False, freethreading_compatible=True
"""The C core for Python: arguments in, the GIL released, statuses out as exceptions."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.ref cimport Py_INCREF, PyObject
from cpython.number cimport PyNumber_Index
from cpython.pythread cimport PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
from cpython.slice cimport PySlice_GetIndicesEx
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset, strlen

from native cimport *

import os

import numpy as np

from fastload.libraries import _pillow
from fastload.libraries import _tifffile
from fastload.errors import DecodeError, ModeError, RunAgain, Unrecordable
from fastload.fields.archives import Member
from fastload.native.limits import DEFAULT_LIMITS
from fastload.libraries.pixels import Pixels
from fastload.native.survey import Survey

cdef extern from "Python.h":
    int PyBUF_READ, PyBUF_WRITE
    bytes PyUnicode_EncodeFSDefault(object)


cdef class Memory:
    """Owns malloc's bytes, and shows them as a buffer."""

    cdef void *data
    cdef size_t size

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, 0, flags)

    def __dealloc__(self):
        free(self.data)


cdef void *zeroed(list owner, size_t count, size_t size) except NULL:
    cdef Memory memory = Memory.__new__(Memory)
    owner.append(memory)
    memory.data = calloc(count or 1, size)
    if not memory.data:
        raise MemoryError
    return memory.data


include "images.pxi"
include "fallback.pxi"
include "stores.pxi"
include "recipe.pxi"
include "nodes.pxi"
include "chains.pxi"
include "batch.pxi"
include "pool.pxi"
include "collation.pxi"
include "flattening.pxi"
include "views.pxi"
include "program.pxi"
include "hooks.pxi"
include "calls.pxi"
include "folders.pxi"


def branch_key(uint64_t key, uint64_t branch):
    return fl_key(key, branch)


def hash_bytes(bytes data):
    return fl_hash_bytes(fl_bytes(<const uint8_t *><const char *>data, len(data)))


def soundness(bytes file):
    cdef int found = fl_check_soundness(fl_bytes(<const uint8_t *><const char *>file, len(file)))
    return ("unchecked", "unsound", "sound", "sound with a trailer")[found]


def most_reach(int side):
    return fl_most_reach(side)


def sample_keys(uint64_t key, int64_t first, int64_t step, Py_ssize_t count):
    keys = np.empty(count, np.uint64)
    cdef uint64_t[::1] view = keys
    cdef Py_ssize_t i
    for i in range(count):
        view[i] = fl_key(key, first + i * step)
    return keys


def permutation(uint64_t key, int64_t count):
    order = np.empty(count, np.int64)
    cdef int64_t[::1] view = order
    cdef fl_rng rng = fl_rng(key)
    if count:
        fl_permute(&rng, &view[0], count)
    return order


def usable_kernels():
    names = []
    while fl_usable_kernels(len(names)):
        names.append(fl_usable_kernels(len(names)).name.decode())
    return names


def kernels_in_use():
    return fl_kernels.name.decode()


def use_kernels(name):
    global fl_kernels
    names = usable_kernels()
    if name not in names:
        raise ValueError(f"no {name!r} kernels on this CPU, which runs {', '.join(names)}")
    fl_kernels = fl_usable_kernels(names.index(name))


def seek_from(size_t least_bytes):
    global fl_least_bytes_to_seek
    before, fl_least_bytes_to_seek = fl_least_bytes_to_seek, least_bytes
    return before


def library_versions():
    return {
        "libjpeg-turbo": fl_jpeg_version().decode(),
        "libpng": fl_png_version().decode(),
        "zlib": fl_zlib_version().decode(),
        "libdeflate": "found" if fl_has_libdeflate else "not found",
        "libwebp": _pillow.libwebp_version() if fl_libwebp.decode else "not found",
    }


use_kernels(os.environ.get("FASTLOAD_KERNELS") or usable_kernels()[0])
fl_libwebp.get_features = <void *><size_t>_pillow.find_in_libwebp("WebPGetFeaturesInternal")
fl_libwebp.decode = <void *><size_t>_pillow.find_in_libwebp("WebPDecode")
