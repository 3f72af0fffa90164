# Computing nodes: those that share a root become the views of one sample.

cdef void call_job(void *context) noexcept with gil:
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
        cdef list parts = []
        cdef dict by_root
        for number, job in enumerate(jobs):
            if type(job) is not list:
                parts.append((None, [job]))
                self.numbers.append(number)
                continue
            by_root = {}
            for output in <list>job:
                by_root.setdefault((<Node?>output[0]).find_root(), []).append(output)
                self.numbers.append(number)
            parts.extend(by_root.items())
        cdef fl_sample *samples = <fl_sample *>self.chains.take(len(self.numbers) * sizeof(fl_sample))
        self.native.samples = samples
        for root, outputs in parts:
            if root is None:
                self.owned.append(outputs)
                samples.call, samples.context = call_job, <void *>outputs
            else:
                self.fill_samples(samples, root, outputs, for_values)
            samples += len(outputs)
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
                if <list>sample.context:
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
