# Computing nodes: those that share a root become the views of one sample.

cdef dict op_kinds = {}


cdef void call_job(void *context) noexcept with gil:
    cdef list job = <list>context
    try:
        job.pop()()
    except BaseException as error:
        job.append(error.with_traceback(None))


@cython.no_gc_clear
cdef class Program(Task):
    cdef char *room
    cdef size_t room_left
    cdef list owned, numbers  # the second has each sample's job

    def __cinit__(self, list jobs not None, Recipe for_values not None):
        self.owned, self.numbers = [for_values], []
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
        cdef fl_sample *samples = <fl_sample *>self.take(len(self.numbers) * sizeof(fl_sample))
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

    cdef void *take(self, size_t size) except NULL:
        size = size // 16 * 16 + 16
        if size > self.room_left:
            self.room_left = max(size, <size_t>16384)
            self.room = <char *>zeroed(self.owned, 1, self.room_left)
        self.room_left -= size
        return self.room + self.room_left

    cdef int fill_samples(self, fl_sample *samples, Node root, list outputs, Recipe for_values) except -1:
        cdef int view, views = len(outputs)
        cdef fl_input *input = <fl_input *>self.take(sizeof(fl_input))
        cdef fl_output *results = <fl_output *>self.take(views * sizeof(fl_output))
        cdef fl_op *ops = <fl_op *>self.take((1 + views) * sizeof(fl_op))
        cdef fl_recipe *recipe = <fl_recipe *>self.take(sizeof(fl_recipe))
        if root.value is not None:
            recipe[0], input.traits.orientation = for_values.native, 1
            self.view_planes(root.value, root.dtype, &input.pixels)
        elif root.recipe is not None:
            recipe[0] = root.recipe.native
            self.owned.append(root.recipe)
            self.owned.append(fill_input(root.file.item, input))
        else:
            raise ValueError("a call has to run before what follows it")
        recipe.transform, recipe.views, recipe.exact_decode = ops, views, True
        for view in range(views):
            node, memory, offset, strides = <tuple>outputs[view]
            self.fill_chain(&ops[1 + view], root, node)
            self.owned.append(memory)
            fill_place(&results[view].place, node, memory, offset, strides)
            samples[view].recipe, samples[view].view, samples[view].is_loaded = recipe, view, view > 0
            samples[view].inputs, samples[view].outputs = input, &results[view]
        ops.children, ops.child_count = ops + 1, views
        return self.fill_op(ops, "views", ())

    cdef int view_planes(self, planes, str dtype, fl_image *image) except -1:
        self.owned.append(planes)
        view_array(planes, image)
        cdef fl_dtype code = DTYPE_CODES[dtype]
        if fl_dtypes[<int>code].size != fl_dtypes[<int>image.dtype].size:
            raise ValueError(f"an array of {planes.dtype} cannot carry {dtype}")
        image.dtype = code
        return 0

    cdef int fill_chain(self, fl_op *chain, Node root, Node last) except -1:
        cdef Node node = last
        cdef int count = 1
        while node is not root:
            node, count = node.parent, count + 1
        cdef fl_op *ops = <fl_op *>self.take(count * sizeof(fl_op))
        chain.children, chain.child_count = ops, count
        node = last
        while node is not root:
            count -= 1
            for value in node.fill[:4]:
                ops[count].fill.values[ops[count].fill.count] = value
                ops[count].fill.count += 1
            if node.operand is not None:
                self.view_planes(node.operand.value, node.dtype, &ops[count].operand)
            self.fill_op(&ops[count], node.op, node.args)
            node = node.parent
        self.fill_op(ops, "expect", (root.channels, root.height, root.width, DTYPE_CODES[root.dtype]))
        return self.fill_op(chain, "sequence", ())

    cdef int fill_op(self, fl_op *op, str name, tuple args) except -1:
        if (kind := op_kinds.get(name)) is None:
            kind = op_kinds[name] = <size_t>find_kind(name)
        op.kind = <const fl_op_kind *><size_t>kind
        return set_args(op, args, <double *>self.take(len(args) * sizeof(double)))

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
