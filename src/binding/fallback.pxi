# What Python decodes for the core, on the thread that asks.

cdef class Scratch:
    """Lends an arena's memory to Python, for one call."""

    cdef fl_arena *arena
    cdef fl_bytes lent

    def __call__(self, size_t size):
        self.lent = fl_bytes(<uint8_t *>fl_arena_take(self.arena, size), size)
        if not self.lent.data:
            raise MemoryError
        return PyMemoryView_FromMemory(<char *>self.lent.data, size, PyBUF_WRITE)


cdef bint lies_in(const fl_image *image, fl_bytes memory) noexcept:
    return <size_t>image.data - <size_t>memory.data < memory.size


cdef object encoded_bytes(const fl_picture *picture):
    return PyMemoryView_FromMemory(<char *>picture.bytes.data, picture.bytes.size, PyBUF_READ)


cdef fl_status fail_with(fl_picture *picture, fl_status status, library, error) noexcept:
    """After whatever the decoders before it have said."""
    if isinstance(error, MemoryError):
        return FL_NO_MEMORY
    earlier = picture.error.message.decode(errors="replace")
    message = (f"{earlier}; {library}: {error}" if earlier else str(error)).encode(errors="replace")
    return fl_fail(picture.error, status, "%s", <const char *>message)


cdef fl_status decode_with_pillow(fl_picture *picture) noexcept with gil:
    cdef fl_image decoded
    cdef Scratch scratch
    try:
        if (<object>picture.spec).is_strict:
            raise ValueError("it was not asked")
        scratch = Scratch()
        scratch.arena = picture.arena
        wanted = _pillow.Wanted(
            READINGS[picture.reading], picture.keeps_pages, picture.warning != NULL,
            (<object>picture.spec).pillow_converts_to, picture.limits.pixels,
        )
        found = _pillow.decode(encoded_bytes(picture), wanted, scratch)
        view_array(found.planes, &decoded)
        picture.traits = traits_of(found)
    except BaseException as error:
        return fail_with(picture, FL_BAD_FILE, "Pillow", error)
    if lies_in(&decoded, picture.bytes) or lies_in(&decoded, scratch.lent):
        picture.pixels = decoded
        return FL_OK
    if fl_image_take(picture.arena, fl_shape_of(&decoded), &picture.pixels) != FL_OK:
        return FL_NO_MEMORY
    with nogil:
        fl_copy_image(&decoded, &picture.pixels)
    return FL_OK


cdef fl_status decode_with_tifffile(
    fl_picture *picture, const int *pages, int count, int x, int y, const fl_image *image
) noexcept with gil:
    cdef const fl_file *rest = picture.rest
    try:
        memory = PyMemoryView_FromMemory(<char *>image.data, fl_shape_bytes(fl_shape_of(image)), PyBUF_WRITE)
        file = encoded_bytes(picture)
        if rest:
            file = _tifffile.Range(os.fsdecode(rest.path), rest.offset, rest.size if rest.is_part else None)
        _tifffile.decode_part(file, [pages[i] for i in range(count)], x, y, array_over(image, memory))
    except BaseException as error:  # Pillow holds some of these files too
        return fail_with(picture, FL_UNSUPPORTED, "tifffile", error)
    return FL_OK


cdef fl_fallback FALLBACK
FALLBACK.decode = decode_with_pillow
FALLBACK.decode_tiff = decode_with_tifffile
