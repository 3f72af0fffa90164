# Between Python's arrays, paths and bytes and the core's images.

DTYPES = tuple([fl_dtypes[code].name.decode() for code in range(<int>FL_DTYPES)])

# NumPy has no bfloat16, so int16 carries its bits.
cdef tuple CARRIERS = tuple([np.dtype(name.replace("bfloat16", "int16")) for name in DTYPES])
cdef dict READABLE = {
    np.dtype(name): code for code, name in enumerate(DTYPES) if name != "bfloat16"
}
cdef tuple READINGS = ("colours", "bands", "values")
cdef tuple MEANINGS = ("bands", "colours", "indices")
cdef object ndarray = np.ndarray


cdef fl_shape shape_from(shape) except *:
    channels, height, width, dtype = shape
    return fl_shape(width, height, channels, DTYPES.index(dtype))


cdef tuple shape_to_tuple(fl_shape shape):
    return shape.channels, shape.height, shape.width, DTYPES[<int>shape.dtype]


cdef int view_array(array, fl_image *image) except -1:
    """Points `image` at an array of (channels, height, width), which must outlive it."""
    code = READABLE.get(array.dtype)
    if code is None:
        raise TypeError(f"an image cannot be an array of {array.dtype}")
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    try:
        if view.ndim != 3 or not view.len or max(view.shape[1], view.shape[2]) >> 31:
            raise ValueError(f"an image cannot have the shape {array.shape}")
        image[0] = fl_image(
            <uint8_t *>view.buf, view.shape[2], view.shape[1], view.shape[0], code,
            view.strides[2], view.strides[1], view.strides[0], <uint8_t *>view.buf + view.itemsize,
            False,
        )
        for axis in range(3):
            image.limit += max(view.strides[axis], 0) * (view.shape[axis] - 1)
    finally:
        PyBuffer_Release(&view)
    return 0


cdef fl_traits traits_of(pixels) except *:
    _, meaning, is_lossy, orientation, pages, white, is_inverted, dropped_bits, _ = <tuple>pixels
    return fl_traits(<fl_meaning><int>MEANINGS.index(meaning), orientation, pages, white, is_inverted, is_lossy, dropped_bits)


cdef object fill_input(item, fl_input *input):
    """Returns the object that must stay alive for as long as `input` is in use."""
    if type(item) is Pixels:
        input.traits = traits_of(item)
        view_array(item.planes, &input.pixels)
        return item
    cdef double[:, ::1] marks
    if type(item) is ndarray:
        marks = item
        input.bytes = fl_bytes(<const uint8_t *>&marks[0, 0], marks.size * sizeof(double))
        return item
    if isinstance(item, bytes):
        input.bytes = fl_bytes(<const uint8_t *><const char *>item, len(item))
        return item
    contents = None
    if type(item) is Member:
        if (contents := item.contents) is not None:
            input.bytes = fl_bytes(<const uint8_t *><const char *>contents, len(contents))
        input.file.is_part, input.file.offset, input.file.size = True, item.offset, item.size
        if item.listed is not None:
            input.file.listed.size, input.file.listed.modified, input.file.listed.changed = item.listed
            input.file.listed.header = item.header
        if item.inflated is not None:
            input.file.is_deflated = True
            input.file.inflated_size, input.file.inflated_crc = item.inflated
        item = item.archive
    path = PyUnicode_EncodeFSDefault(item)
    input.file.path = path
    if strlen(input.file.path) != <size_t>len(path):
        raise ValueError(f"the path {item!r} has a null character")
    return path if contents is None else (path, contents)


cdef object array_over(const fl_image *image, memory):
    return ndarray(
        (image.channels, image.height, image.width), CARRIERS[<int>image.dtype], memory, 0,
        (image.plane_stride, image.row_stride, image.pixel_stride),
    )


cdef object take_spill(fl_output *output):
    """The spilled result as an array of (channels, height, width), which now owns its memory."""
    cdef fl_image image = output.image
    cdef Memory memory = Memory.__new__(Memory)
    memory.data, memory.size = image.data, fl_shape_bytes(fl_shape_of(&image))
    output.spilled, output.image.data = False, NULL
    return array_over(&image, memory)


cdef object exception_for(const fl_failure *failure):
    """The one place where a status becomes an exception."""
    if failure.status == FL_NO_MEMORY:
        return MemoryError("out of memory")
    if failure.status == FL_OS_ERROR:
        return OSError(failure.error.os_error, os.strerror(failure.error.os_error))
    message = (<const char *>failure.error.message).decode(errors="replace")
    if failure.status == FL_NEEDS_MODE:
        return ModeError(message)
    return ValueError(message) if failure.status == FL_INVALID else DecodeError(message)
