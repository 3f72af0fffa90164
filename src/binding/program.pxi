# Computing nodes: those that share a root become the views of one sample.

cdef extern from "Python.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    int64_t __atomic_load_n(int64_t *, int order)
    void __atomic_store_n(int64_t *, int64_t, int order)
    int __ATOMIC_RELAXED, CYTHON_COMPILING_IN_CPYTHON_FREETHREADING

# Passing the GIL to and fro slows the caller and the pool alike. So calls wait while the caller
# records, though not for long, since its code may be one that lets go of the GIL.
cdef int64_t MOST_HELD = 0 if CYTHON_COMPILING_IN_CPYTHON_FREETHREADING else 25_000_000  # nanoseconds
cdef PyThread_type_lock recording = PyThread_allocate_lock()
cdef int64_t held_until = 0


cdef bint hold_calls() noexcept:
    __atomic_store_n(&held_until, fl_now() + MOST_HELD, __ATOMIC_RELAXED)
    return PyThread_acquire_lock(recording, 0)


cdef void call_job(void *context) noexcept nogil:
    cdef int64_t left = __atomic_load_n(&held_until, __ATOMIC_RELAXED) - fl_now()
    if left > 0 and PyThread_acquire_lock_timed(recording, left // 1000, 0):
        PyThread_release_lock(recording)
    call_with_gil(context)


cdef void call_with_gil(void *context) noexcept with gil:
    cdef list job = <list>context
    try:
        job.pop()()
    except BaseException as error:
        job.append(error.with_traceback(None))


@cython.no_gc_clear
cdef class Program(Task):
    cdef Chains chains
    cdef list owned, numbers  # the second has each sample's job

    def __cinit__(self, list jobs not None, Recipe for_values not None):
        self.chains, self.owned, self.numbers = Chains(), [for_values], []
        cdef list parts = [], calls = []
        cdef dict by_root
        for number, job in enumerate(jobs):
            outputs, call = job if type(job) is tuple else (job, None)
            by_root = {}
            for output in <list>outputs:
                by_root.setdefault((<Node?>output[0]).find_root(), []).append(output)
                self.numbers.append(number)
            for root, outputs in by_root.items():
                parts.append((root, outputs, -1 if call is None else len(calls)))
            if call is not None:
                calls.append((number, [call]))
        cdef Py_ssize_t at, first_call = len(self.numbers)
        cdef fl_sample *samples = <fl_sample *>self.chains.take((first_call + len(calls)) * sizeof(fl_sample))
        cdef fl_sample *last = samples + first_call
        self.native.samples = samples
        for root, outputs, at in parts:
            self.fill_samples(samples, root, outputs, for_values)
            if at >= 0:
                samples.before = &last[at]
                last[at].awaited += 1
            samples += len(outputs)
        # Calls need the GIL, which the caller holds while it records the next batch. So they come last.
        for at, (number, call) in enumerate(calls):
            self.numbers.append(number)
            self.owned.append(call)
            last[at].call, last[at].context = call_job, <void *>call
        self.native.count = len(self.numbers)

    def __dealloc__(self):
        for i in range(self.native.count):
            if self.native.samples[i].outputs and self.native.samples[i].outputs.spilled:
                free(self.native.samples[i].outputs.image.data)

    cdef int fill_samples(self, fl_sample *samples, Node root, list outputs, Recipe for_values) except -1:
        cdef int view, views = len(outputs)
        cdef fl_input *input = <fl_input *>self.chains.take(sizeof(fl_input))
        cdef fl_output *results = <fl_output *>self.chains.take(views * sizeof(fl_output))
        cdef fl_op *ops = <fl_op *>self.chains.take((1 + views) * sizeof(fl_op))
        cdef fl_recipe *recipe = <fl_recipe *>self.chains.take(sizeof(fl_recipe))
        if root.value is not None:
            recipe[0], input.traits.orientation = for_values.native, 1
            # The getter locks the node, whose call another thread may be making a second time.
            self.chains.view_planes((<object>root).value, root.dtype, &input.pixels)
        elif root.recipe is not None:
            recipe[0] = root.recipe.native
            self.owned.append(root.recipe)
            self.owned.append(fill_input(root.file.item, input))
        else:
            raise ValueError("a call has to run before what follows it")
        recipe.transform, recipe.views, recipe.exact_decode = ops, views, True
        for view in range(views):
            node, memory, offset, strides = <tuple>outputs[view]
            self.chains.fill_chain(&ops[1 + view], root, node)
            self.owned.append(memory)
            fill_place(&results[view].place, node, memory, offset, strides)
            samples[view].recipe, samples[view].view, samples[view].is_loaded = recipe, view, view > 0
            samples[view].inputs, samples[view].outputs = input, &results[view]
        ops.children, ops.child_count = ops + 1, views
        return self.chains.fill_op(ops, "views", ())

    def run_here(self):
        run_samples(&self.native)

    def failures(self):
        cdef dict found = {}
        cdef fl_sample *sample
        for i in range(self.native.count):
            sample = &self.native.samples[i]
            if sample.call:
                if <list>sample.context and sample.awaited < 0:
                    found[self.numbers[i]] = (<list>sample.context).pop()
            elif sample.failure.status != FL_OK:
                found[self.numbers[i]] = exception_for(&sample.failure)
            elif sample.outputs.spilled:
                found[self.numbers[i]] = ValueError("a result has not the shape that was recorded")
        return found


cdef int fill_place(fl_image *place, Node node, memory, Py_ssize_t offset, tuple strides) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(memory, &view, PyBUF_WRITABLE)
    cdef uint8_t *start = <uint8_t *>view.buf
    cdef Py_ssize_t length = view.len
    PyBuffer_Release(&view)
    cdef fl_dtype dtype = DTYPE_CODES[node.dtype]
    cdef Py_ssize_t size = fl_dtypes[<int>dtype].size, plane, row, pixel
    plane, row, pixel = strides
    cdef Py_ssize_t last = offset + (node.channels - 1) * plane + (node.height - 1) * row + (node.width - 1) * pixel
    if min(offset, plane, row, pixel) < 0 or (last + 1) * size > length:
        raise ValueError("the memory is too small for the result")
    place[0] = fl_image(
        start + offset * size, node.width, node.height, node.channels, dtype,
        pixel * size, row * size, plane * size, start + (last + 1) * size, length > CACHEABLE_BYTES,
    )
    return 0
