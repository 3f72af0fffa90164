cdef Py_ssize_t CACHEABLE_BYTES = 8 << 20  # a larger batch has left the cache before it is read


@cython.no_gc_clear  # __dealloc__ reads memory that `owned` holds
cdef class Batch:
    """Samples to load, and where they go. `items` has each sample's fields in turn."""

    cdef fl_batch native
    cdef fl_output *outputs
    cdef Recipe recipe
    cdef list owned
    cdef int fields
    cdef bint cancelled

    def __cinit__(self, Recipe recipe not None, list items not None, uint64_t key,
                  int64_t first_position=0, int64_t position_step=1):
        self.recipe, self.fields, self.owned = recipe, recipe.native.field_count, []
        cdef int i, count = len(items) // self.fields
        cdef fl_input *inputs = <fl_input *>zeroed(self.owned, len(items), sizeof(fl_input))
        cdef fl_sample *samples = <fl_sample *>zeroed(self.owned, count, sizeof(fl_sample))
        self.outputs = <fl_output *>zeroed(self.owned, len(items), sizeof(fl_output))
        for i in range(len(items)):
            self.owned.append(fill_input(items[i], &inputs[i]))
        for i in range(count):
            samples[i] = fl_sample(
                fl_key(key, first_position + i * position_step),
                inputs + i * self.fields, self.outputs + i * self.fields,
            )
        self.native.recipe, self.native.samples = &recipe.native, samples
        self.native.count = self.native.failed = count

    def __dealloc__(self):
        cdef int i
        for i in range(self.native.count * self.fields):
            if self.outputs[i].spilled:
                free(self.outputs[i].image.data)

    cdef fl_output *output(self, int sample, int field) except NULL:
        if not (0 <= sample < self.native.count and 0 <= field < self.fields):
            raise IndexError((sample, field))
        return &self.outputs[sample * self.fields + field]

    def write_into(self, int field, shape, uint8_t[::1] memory not None):
        cdef fl_shape native = shape_from(shape)
        cdef size_t size = fl_shape_bytes(native)
        if size * self.native.count > <size_t>memory.shape[0]:
            raise ValueError("the memory is too small for the batch")
        self.owned.append(memory)
        cdef fl_output *output
        cdef fl_image place
        cdef int i
        for i in range(self.native.count):
            output = self.output(i, field)
            place = fl_image_over(&memory[size * i], native, self.recipe.native.channels_last)
            place.cold = memory.shape[0] > CACHEABLE_BYTES
            if output.image.data:
                if shape_to_tuple(fl_shape_of(&output.image)) != shape:
                    raise ValueError("a result has another shape")
                with nogil:
                    memcpy(place.data, output.image.data, size)
            if output.spilled:
                free(output.image.data)
            output.image, output.spilled = place, False

    def run_here(self):
        cdef int i
        with nogil:
            for i in range(self.native.count):
                if fl_load_sample_here(self.native.recipe, &self.native.samples[i], &self.native.failure):
                    self.native.failed = i
                    break

    def failure(self):
        if self.native.failed == self.native.count:
            return None
        field = self.native.failure.field
        fields = [0, field] if self.native.failure.with_first else [field]
        return self.native.failed, fields, exception_for(&self.native.failure)

    def has_spills(self, int field):
        cdef int i
        for i in range(self.native.count):
            if self.output(i, field).spilled:
                return True
        return False

    def shape(self, int sample, int field):
        return shape_to_tuple(fl_shape_of(&self.output(sample, field).image))

    def take(self, int sample, int field):
        cdef fl_output *output = self.output(sample, field)
        if not output.spilled:
            raise ValueError("that result is not the batch's to give")
        return take_spill(output), DTYPES[<int>output.image.dtype]
