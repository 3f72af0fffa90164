cdef Py_ssize_t CACHEABLE_BYTES = 8 << 20  # a larger batch has left the cache before it is read


cdef class Task:
    """Work for the pool."""

    cdef fl_batch native
    cdef bint cancelled
    cdef public bint is_brief


cdef void run_samples(fl_batch *batch) noexcept:
    cdef int i
    with nogil:
        for i in range(batch.count):
            fl_load_sample_here(&batch.samples[i])


cdef class Mix(Task):
    cdef fl_mix mix
    cdef object array

    def __cinit__(self, array, dtype, double own_share):
        self.array = array
        view_array(array[0], &self.mix.first)
        if not array.flags.writeable or self.mix.first.pixel_stride != array.itemsize:
            raise ValueError("the batch must be writable, and its rows dense")
        self.mix.first.dtype = DTYPES.index(dtype)
        self.mix.sample_stride, self.mix.samples = array.strides[0], len(array)
        self.mix.own_share = own_share
        self.native.mix, self.native.count = &self.mix, fl_mix_tasks(&self.mix)

    def run_here(self):
        cdef int task
        with nogil:
            for task in range(self.native.count):
                fl_run_mix(&self.mix, task)


@cython.no_gc_clear  # __dealloc__ reads memory that `owned` holds
cdef class Batch(Task):
    """Samples to load, and where they go.

    There is a row for each view of each sample, and `items` has each row's fields in turn. A row
    whose recipe is None has no fields, and is passed over.
    """

    cdef fl_output *outputs
    cdef Py_ssize_t output_count
    cdef list recipes, owned
    cdef Chains chains

    def __cinit__(self, list recipes not None, list items not None, keys):
        self.recipes, self.owned = recipes, []
        cdef const uint64_t[::1] own_keys = keys
        cdef int i, at = 0, view = 0, count = len(recipes)
        cdef fl_input *inputs = <fl_input *>zeroed(self.owned, len(items), sizeof(fl_input))
        cdef fl_sample *samples = <fl_sample *>zeroed(self.owned, count, sizeof(fl_sample))
        self.outputs = <fl_output *>zeroed(self.owned, len(items), sizeof(fl_output))
        self.output_count = len(items)
        cdef Recipe recipe
        for i in range(count):
            if recipes[i - view] is None:
                samples[i].is_loaded = True
                continue
            recipe = <Recipe?>recipes[i - view]
            samples[i].recipe, samples[i].key = &recipe.native, own_keys[i]
            samples[i].inputs, samples[i].outputs = inputs + at, self.outputs + at
            samples[i].view, samples[i].is_loaded = view, view > 0
            at += recipe.native.field_count
            view = (view + 1) % recipe.native.views
        if at != len(items) or view:
            raise ValueError("the items do not match the recipes' fields and views")
        for i in range(at):
            self.owned.append(fill_input(items[i], &inputs[i]))
            if recipe.native.task:
                self.outputs[i].survey = <fl_survey *>zeroed(self.owned, 1, sizeof(fl_survey))
        self.native.samples, self.native.count = samples, count

    def __dealloc__(self):
        for i in range(self.output_count):
            if self.outputs[i].spilled:
                free(self.outputs[i].image.data)

    cdef fl_sample *sample(self, int sample, int field) except NULL:
        if not (0 <= sample < self.native.count and self.recipes[sample] is not None and 0 <= field < self.native.samples[sample].recipe.field_count):
            raise IndexError((sample, field))
        return &self.native.samples[sample]

    cdef fl_output *output(self, int sample, int field) except NULL:
        return &self.sample(sample, field).outputs[field]

    def write_into(self, rows, int field, shape, uint8_t[::1] memory not None):
        cdef fl_shape native = shape_from(shape)
        cdef size_t at = 0, size = fl_shape_bytes(native)
        if size * len(rows) > <size_t>memory.shape[0]:
            raise ValueError("the memory is too small for the batch")
        self.owned.append(memory)
        cdef fl_output *output
        cdef int i
        for i in rows:
            at += size
            if self.recipes[i] is None:
                continue
            output = self.output(i, field)
            output.place = fl_image_over(&memory[at - size], native, self.native.samples[i].recipe.channels_last)
            output.place.cold = memory.shape[0] > CACHEABLE_BYTES
            if not output.image.data or output.image.data == output.place.data:
                continue
            if shape_to_tuple(fl_shape_of(&output.image)) != shape:
                raise ValueError("a result has another shape")
            with nogil:
                memcpy(output.place.data, output.image.data, size)
            if output.spilled:
                free(output.image.data)
            output.image, output.spilled = output.place, False

    def run_here(self):
        run_samples(&self.native)

    def failures(self):
        cdef int i
        cdef fl_sample *sample
        found = []
        for i in range(self.native.count):
            sample = &self.native.samples[i]
            if sample.failure.status != FL_OK:
                field = sample.failure.field
                fields = [sample.recipe.lead, field] if sample.failure.with_lead else [field]
                found.append((i, fields, exception_for(&sample.failure)))
        return found

    def survey(self, int sample, int field):
        cdef fl_survey *facts = self.output(sample, field).survey
        if not facts:
            raise ValueError("the recipe does not survey")
        cdef int c, channels = facts.loaded.channels if facts.loaded.channels <= FL_SURVEYED_BANDS else 0
        return Survey(
            shape_to_tuple(facts.shape), MEANINGS[<int>facts.traits.meaning], facts.traits.orientation,
            facts.traits.pages, facts.traits.white, facts.traits.dropped_bits,
            (<char *>&facts.content)[:sizeof(fl_stamp) if facts.content.size else 0],
            facts.head[:sizeof(facts.head)], facts.warning.decode(errors="replace"),
            facts.loses_transparency, shape_to_tuple(facts.loaded),
            [(facts.counts[c], facts.sums[c], facts.squares[c]) for c in range(channels)],
        )

    def paused(self):
        cdef int i
        return [
            (i, (<Recipe>self.recipes[i]).python_steps[self.native.samples[i].paused_at - 1])
            for i in range(self.native.count) if self.native.samples[i].paused_at
        ]

    def resume(self, int index, items):
        cdef fl_sample *sample = self.sample(index, 0)
        sample.paused_at = 0
        if items is None:
            return
        for field in range(sample.recipe.field_count):
            memset(&sample.inputs[field], 0, sizeof(fl_input))
            self.owned.append(fill_input(items[field], &sample.inputs[field]))
        sample.stage += 1 + sample.recorded_count
        sample.recorded_count, sample.outputs.is_lazy, sample.is_loaded = 0, False, False

    def make_lazy(self):
        cdef fl_sample *sample
        for i in range(self.native.count):
            sample = &self.native.samples[i]
            if sample.recipe and sample.recipe.field_count * sample.recipe.views == 1:
                sample.outputs.is_lazy = sample.recipe.fields.role == 0

    def unmade(self, int index):
        cdef fl_output *output = self.output(index, 0)
        if not output.is_lazy or output.image.data:
            return None
        count = output.image.channels if output.is_scaled else 0
        return shape_to_tuple(fl_shape_of(&output.image)), tuple([(output.scale[c], output.bias[c]) for c in range(count)])

    def replay(self, int index, list recorded not None, bint finishes):
        cdef fl_sample *sample = self.sample(index, 0)
        self.chains = self.chains or Chains()
        cdef fl_op *steps = <fl_op *>self.chains.take(4 * len(recorded) * sizeof(fl_op))
        cdef fl_op *parts = steps + len(recorded)
        cdef int at
        for at, (root, last) in enumerate(recorded):
            self.chains.fill_op(parts, "as_stored", ())
            self.chains.fill_chain(parts + 1, root, last)
            self.chains.fill_op(parts + 2, "finish", ())
            steps[at].children, steps[at].child_count = parts, 2 + (finishes and at + 1 == len(recorded))
            self.chains.fill_op(&steps[at], "sequence", ())
            parts += 3
        sample.recorded, sample.recorded_count = steps, len(recorded)
        sample.paused_at, sample.is_loaded = 0, False

    def is_in_place(self, rows, int field):
        cdef int i
        for i in rows:
            if self.output(i, field).spilled or not self.output(i, field).image.data:
                return False
        return True

    def shape(self, int sample, int field):
        return shape_to_tuple(fl_shape_of(&self.output(sample, field).image))

    def take(self, int sample, int field):
        cdef fl_output *output = self.output(sample, field)
        if not output.image.data:
            raise ValueError("there is no result to take")
        cdef void *own
        if not output.spilled:
            own = malloc(fl_shape_bytes(fl_shape_of(&output.image)))
            if not own:
                raise MemoryError
            output.image.data = <uint8_t *>memcpy(own, output.image.data, fl_shape_bytes(fl_shape_of(&output.image)))
        return take_spill(output), DTYPES[<int>output.image.dtype]
