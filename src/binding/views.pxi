# Recorded arrays and tensors. fastload/deferral/__init__.py explains the terms.

cdef enum:
    MOST_DIMS = 8
    N = 0, C, H, W

cdef str AXES = "nchw"


cdef int require(bint condition) except -1:
    if not condition:
        raise Unrecordable
    return 0


cpdef tuple dense_strides(tuple shape, tuple order=None):
    cdef Py_ssize_t at, dim, stride = 1, count = len(shape)
    cdef list strides = [0] * count
    for at in range(count - 1, -1, -1):
        dim = at if order is None else order[at]
        strides[dim] = stride
        stride *= <Py_ssize_t>shape[dim]
    return tuple(strides)


@cython.no_gc
cdef class Block:
    cdef readonly tuple frames
    cdef readonly str order, dtype
    cdef Py_ssize_t sizes[4]
    cdef Py_ssize_t steps[4]

    def __init__(self, frames, str order):
        self.frames = tuple(frames)
        cdef Node first = self.frames[0]
        self.order, self.dtype = order, first.dtype
        self.sizes[:] = len(self.frames), first.channels, first.height, first.width
        cdef Py_ssize_t axis, stride = 1
        for letter in order[::-1]:
            axis = axis_of(letter)
            self.steps[axis] = stride
            stride *= self.sizes[axis]

    @property
    def shape(self):
        return self.sizes[N], self.sizes[C], self.sizes[H], self.sizes[W]

    @property
    def strides(self):
        return self.steps[N], self.steps[C], self.steps[H], self.steps[W]

    def outputs(self, memory, Py_ssize_t offset=0):
        own = self.steps[C], self.steps[H], self.steps[W]
        return [(self.frames[at], memory, offset + at * self.steps[N], own) for at in range(self.sizes[N])]


cdef inline int axis_of(Py_UCS4 letter) noexcept:
    return N if letter == "n" else C if letter == "c" else H if letter == "h" else W


cdef class Storage:
    cdef public Block block
    cdef readonly str dtype
    cdef readonly Py_ssize_t size
    cdef public object memory, tensor, image, edits
    cdef public bint is_readonly

    def __init__(self, Block block, str dtype, Py_ssize_t size):
        self.block, self.dtype, self.size = block, dtype, size


cdef struct Taken:  # the positions along one axis
    Py_ssize_t start, step, count


@cython.no_gc
@cython.final
cdef class View:
    cdef readonly Storage storage
    cdef readonly Py_ssize_t offset, size
    cdef readonly tuple shape, strides
    cdef int dims
    cdef Py_ssize_t sizes[MOST_DIMS]
    cdef Py_ssize_t steps[MOST_DIMS]

    def __init__(self, Storage storage, tuple shape, tuple strides, Py_ssize_t offset=0):
        require(0 < len(shape) <= MOST_DIMS and len(strides) == len(shape))
        self.storage, self.shape, self.strides, self.offset = storage, shape, strides, offset
        self.dims, self.size = len(shape), 1
        for dim in range(self.dims):
            self.sizes[dim], self.steps[dim] = shape[dim], strides[dim]
            self.size *= self.sizes[dim]
        require(self.size > 0)

    @staticmethod
    def of(Block block, tuple shape, tuple strides=None):
        return view_of(block, shape, strides)

    @property
    def block(self):
        require(self.storage.block is not None)
        return self.storage.block

    @property
    def is_whole(self):
        for dim in range(self.dims):
            if self.steps[dim] <= 0 and self.sizes[dim] > 1:
                return False
        return self.size == self.storage.size

    @property
    def is_contiguous(self):
        cdef Py_ssize_t dim, stride = 1
        for dim in range(self.dims - 1, -1, -1):
            if self.sizes[dim] > 1 and self.steps[dim] != stride:
                return False
            stride *= self.sizes[dim]
        return True

    @property
    def is_dense(self):
        return self.size == self.storage.size and self.is_contiguous

    @property
    def memory_order(self):
        cdef int order[MOST_DIMS]
        cdef int dim, at
        for dim in range(self.dims):
            if not self.steps[dim] and self.sizes[dim] > 1:
                return tuple(range(self.dims))
            at = dim
            while at and abs(self.steps[order[at - 1]]) < abs(self.steps[dim]):
                order[at] = order[at - 1]
                at -= 1
            order[at] = dim
        return tuple([order[dim] for dim in range(self.dims)])

    def is_axis(self, int dim, str axis):
        cdef Block block = self.block
        cdef int own = axis_of(axis[0])
        dim = self.dimension(dim)
        return self.sizes[dim] == block.sizes[own] and (self.sizes[dim] == 1 or self.steps[dim] == block.steps[own])

    cdef int dimension(self, int dim) except -1:
        require(-self.dims <= dim < self.dims)
        return dim % self.dims

    def permuted(self, dims):
        cdef list order = [self.dimension(dim) for dim in dims]
        require(len(order) == len(set(order)) == self.dims)
        return View(self.storage, tuple([self.shape[dim] for dim in order]), tuple([self.strides[dim] for dim in order]), self.offset)

    def sliced(self, index):
        cdef tuple parts = index if type(index) is tuple else (index,)
        cdef list shape = [], strides = []
        cdef Py_ssize_t start, stop, step, count, offset = self.offset
        cdef int dim = 0, spare = self.dims - len(parts) + parts.count(None) + 1
        cdef bint has_ellipsis = False
        for part in parts:
            if part is ...:
                require(not has_ellipsis and spare >= 0)
                has_ellipsis = True
                shape += self.shape[dim : dim + spare]
                strides += self.strides[dim : dim + spare]
                dim += spare
            elif part is None:
                shape.append(1)
                strides.append(max(abs(self.steps[dim]) * self.sizes[dim], 1) if dim < self.dims else 1)
            elif type(part) is slice:
                require(dim < self.dims)
                PySlice_GetIndicesEx(part, self.sizes[dim], &start, &stop, &step, &count)
                shape.append(count)
                strides.append(self.steps[dim] * step if count > 1 else abs(self.steps[dim]))
                offset += start * self.steps[dim]
                dim += 1
            else:
                require(dim < self.dims and -self.sizes[dim] <= part < self.sizes[dim])
                offset += <Py_ssize_t>part % self.sizes[dim] * self.steps[dim]
                dim += 1
        return View(self.storage, (*shape, *self.shape[dim:]), (*strides, *self.strides[dim:]), offset)

    def reshaped(self, sizes):
        cdef list shape = [PyNumber_Index(one) for one in sizes], strides = []
        cdef Py_ssize_t size, stride = 1, total = 1
        for size in shape:
            total *= size
        if total < 0 and shape.count(-1) == 1:
            shape[shape.index(-1)] = self.size // -total
            total *= self.size // total if self.size % total == 0 else 0
        require(total == self.size and min(shape) > 0)
        if self.is_contiguous:
            return View(self.storage, tuple(shape), dense_strides(tuple(shape)), self.offset)
        cdef int dim = self.dims - 1
        for size in reversed(shape):
            while size > 1 and dim > 0 and self.sizes[dim] == 1:
                dim -= 1
            if size > 1:
                if dim < 0 or size != self.sizes[dim]:
                    return None
                stride = self.steps[dim]
                dim -= 1
            strides.append(stride if size > 1 else abs(stride) or 1)
            stride *= size
        return View(self.storage, tuple(shape), tuple(strides[::-1]), self.offset)

    cdef str find(self, tuple dims, Taken *taken):
        cdef Block block = self.block
        cdef Py_ssize_t count, stride, own, step, last, repeats = 0
        cdef int axis, other
        cdef str order = ""
        for axis in range(4):
            taken[axis] = Taken(self.offset // block.steps[axis] % block.sizes[axis], 1, 1)
        for dim in reversed(dims):
            count, stride = self.sizes[<int>dim], self.steps[<int>dim]
            if count > 1 and not stride:
                require(not repeats)
                order, repeats = "*" + order, count
            while count > 1 and stride:
                axis = -1
                for other in range(4):  # the outermost that it can run along
                    if block.sizes[other] > 1 and block.steps[other] <= abs(stride) and (axis < 0 or block.steps[other] > block.steps[axis]):
                        axis = other
                require(axis >= 0 and taken[axis].count == 1)
                step = stride // block.steps[axis]
                own = block.sizes[axis] if step == 1 and count > block.sizes[axis] else count  # the rest go on to the next
                last = taken[axis].start + (own - 1) * step
                require(stride % block.steps[axis] == 0 and count % own == 0 and 0 <= last < block.sizes[axis])
                taken[axis].step, taken[axis].count = step, own
                order, count, stride = AXES[axis] + order, count // own, stride * own
        if repeats:  # a broadcast repeats a channel, or else a frame
            axis = N if taken[C].count > 1 else C
            require(taken[axis].count == 1)
            taken[axis].step, taken[axis].count = 0, repeats
            order = order.replace("*", AXES[axis])
        for axis in range(3, -1, -1):
            if taken[axis].count == 1:
                order = AXES[axis] + order
        return order

    def locate(self):
        cdef Taken taken[4]
        order = self.find(tuple(range(self.dims)), taken)
        require(taken[N].step and taken[C].step)
        return [range(one.start, one.start + one.count * one.step, one.step) for one in taken], order

    def copy_natively(self, tuple order):
        cdef tuple strides = dense_strides(self.shape, order)
        cdef Block block = self.block
        if self.is_whole and all([strides[dim] == self.steps[dim] or self.sizes[dim] == 1 for dim in range(self.dims)]):
            return view_of(block, self.shape, strides)
        cdef Taken taken[4]
        cdef str axes = self.find(tuple(range(self.dims)) if order is None else order, taken)
        cdef Taken rows = taken[H], columns = taken[W]
        require(abs(rows.step) == 1 and abs(columns.step) == 1)
        size = columns.count, rows.count
        window = (first_of(columns), first_of(rows), *size)
        tag = (1, 2, 4, 3)[(columns.step < 0) + 2 * (rows.step < 0)]  # of EXIF, for these flips
        is_transposed = min(columns.count, rows.count) > 1 and axes.index("w") < axes.index("h")
        frames = []
        cdef Node node
        for at in range(taken[N].count):
            node = block.frames[taken[N].start + at * taken[N].step]
            if columns.count < node.width or rows.count < node.height:
                node = node.moved("crop", window, size)
            if taken[C].count != node.channels or taken[C].step != 1:
                node = node.with_channels([taken[C].start + c * taken[C].step for c in range(taken[C].count)])
            if tag > 1:
                node = node.moved("orient", (tag,), None)
            frames.append(node.moved("orient", (5,), size[::-1]) if is_transposed else node)
        if is_transposed:
            axes = axes.translate(str.maketrans("hw", "wh"))
        return view_of(Block(frames, axes), self.shape, strides)


cdef inline Py_ssize_t first_of(Taken taken) noexcept:
    return taken.start if taken.step > 0 else taken.start - taken.count + 1


cdef View view_of(Block block, tuple shape, tuple strides):
    cdef Py_ssize_t size = block.sizes[N] * block.sizes[C] * block.sizes[H] * block.sizes[W]
    cdef View view = View(Storage(block, block.dtype, size), shape, strides or dense_strides(shape))
    require(view.size == size)
    return view
