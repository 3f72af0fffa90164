cdef tuple ROLES = ("photo", "mask", "map", "instances", "boxes", "keypoints", "passenger")
cdef tuple MODES = (None, "L", "RGB", "RGBA", "unchanged")
cdef tuple TASKS = ("load", "read headers", "survey")
# In the order of fl_op_trait's bits.
cdef tuple TRAITS = (
    "random", "moves pixels", "shows fill", "recolours", "needs 8 bits", "white is 255",
    "reads values", "changes meaning",
)
cdef tuple TRAIT_SETS = tuple([
    frozenset([name for bit, name in enumerate(TRAITS) if bits >> bit & 1])
    for bits in range(1 << len(TRAITS))
])


cdef const fl_op_kind *find_kind(str name) except NULL:
    cdef const fl_op_kind *kind = fl_find_op(name.encode())
    if not kind:
        raise ValueError(f"the core has no op {name!r}")
    return kind


cdef int set_args(fl_op *native, values, double *room) except -1:
    for i, value in enumerate(values):
        room[i] = value
    native.args, native.arg_count = room, len(values)
    cdef fl_error error
    if fl_check_op(native, &error) != FL_OK:
        raise ValueError(error.message.decode())
    return 0


cdef int fill_kind_and_args(op, fl_op *native, list owner) except -1:
    native.kind, native.child_count = find_kind(op.name), len(op.children)
    return set_args(native, op.args, <double *>zeroed(owner, len(op.args), sizeof(double)))


def op_traits(op):
    cdef fl_op native
    fill_kind_and_args(op, &native, [])
    return TRAIT_SETS[native.traits % len(TRAIT_SETS)]


cdef class Recipe:
    """A transform and the fields that it runs on, in the core's form."""

    cdef fl_recipe native
    cdef list owned
    cdef int ops_numbered
    cdef readonly list python_steps
    cdef readonly int steps_before_views

    def __cinit__(self, op, fields, root=None, exact_decode=False, channels_last=False,
                  Store cache=None, int identity=0, may_seek=True, Indexes indexes=None,
                  limits=DEFAULT_LIMITS, task="load"):
        self.owned, self.python_steps = [cache, indexes], []
        cdef fl_op *transform = <fl_op *>zeroed(self.owned, 1, sizeof(fl_op))
        self.native.views = 1
        if op is None:
            transform.kind = find_kind("sequence")
        else:
            self.fill_op(op, transform)
        cdef fl_field *native = <fl_field *>zeroed(self.owned, len(fields), sizeof(fl_field))
        for i, field in enumerate(fields):
            self.fill_field(field, &native[i])
        self.native.transform, self.native.fields = transform, native
        self.native.field_count = len(fields)
        roles = [field.role for field in fields]
        self.native.lead = roles.index(min(roles, key=ROLES.index))
        if ROLES.index(roles[self.native.lead]) >= ROLES.index("boxes"):
            raise ValueError("boxes and keypoints need an image in their sample")
        self.native.exact_decode, self.native.channels_last = exact_decode, channels_last
        self.native.fallback = &FALLBACK
        self.native.may_seek, self.native.task = may_seek, TASKS.index(task)
        self.native.limits = fl_limits(
            limits.pixels, limits.file_bytes, limits.progressive_scans, limits.png_text_bytes
        )
        if indexes is not None:
            self.native.indexes = &indexes.indexes
        if cache is not None:
            self.native.cache, self.native.identity = cache.native, identity
        if root:
            encoded = os.fsencode(root)
            self.owned.append(encoded)
            self.native.root = encoded

    cdef int fill_field(self, field, fl_field *native) except -1:
        native.role = ROLES.index(field.role)
        native.orientation = ("auto", "stored", "upright").index(field.orientation)
        native.has_fill, native.fill = field.fill is not None, field.fill or 0
        native.has_dtype, native.dtype = field.dtype is not None, DTYPES.index(field.dtype or "uint8")
        self.owned.append(field)
        native.spec, mode = <void *>field, field.mode
        if field.pillow_converts_to is not None:
            is_native = field.role == "photo" and field.pillow_converts_to in ("L", "RGB", "RGBA")
            mode, native.pillows = (field.pillow_converts_to, 1) if is_native else ("unchanged", 2)
        native.keeps_indices = mode == "unchanged" and field.own_mode == "P"
        native.pillows |= native.keeps_indices
        native.conversion.mode = MODES.index(mode)
        native.conversion.has_background = field.background is not None
        for at, level in enumerate(field.background or ()):
            native.conversion.background[at] = level
        cdef int i, count = len(field.remap)
        cdef int64_t *keys = <int64_t *>zeroed(self.owned, 2 * count, sizeof(int64_t))
        for i in range(count):
            keys[i], keys[count + i] = field.remap[i]
        native.remap = fl_remap(count, keys, keys + count, field.by_colour, native.dtype, field.threshold is not None, field.threshold or 0)
        return 0

    cdef int fill_op(self, op, fl_op *native) except -1:
        fill_kind_and_args(op, native, self.owned)
        # Sequences take no number, so the way that Compose is nested changes no draw.
        native.number = self.ops_numbered
        self.ops_numbered += op.name != "sequence"

        if op.call is not None:
            self.python_steps.append(op.call)
            native.python_step = len(self.python_steps)
        if op.name == "views":
            self.native.views, self.steps_before_views = len(op.children), len(self.python_steps)
        for value in op.fill.photo[:4]:
            native.fill.values[native.fill.count] = value
            native.fill.count += 1
        native.fill.has_mask_value = op.fill.mask is not None
        native.fill.mask_value = op.fill.mask or 0
        cdef fl_op *children = <fl_op *>zeroed(self.owned, len(op.children), sizeof(fl_op))
        for i, child in enumerate(op.children):
            self.fill_op(child, &children[i])
        native.children = children
        return 0

    def load_one(self, item, uint64_t key):
        cdef fl_input input
        cdef fl_output output
        cdef fl_sample sample
        memset(&sample, 0, sizeof(sample))
        sample.recipe, sample.key, sample.inputs, sample.outputs = &self.native, key, &input, &output
        if self.native.field_count * self.native.views != 1:
            raise ValueError("the recipe has several results")
        memset(&input, 0, sizeof(input))
        memset(&output, 0, sizeof(output))
        keep = fill_input(item, &input)
        with nogil:
            fl_load_sample_here(&sample)
        result = take_spill(&output) if output.spilled else None
        if sample.failure.status != FL_OK:
            raise exception_for(&sample.failure)
        return result, DTYPES[<int>output.image.dtype]

    def foresee(self, shapes, uint64_t key, int view=0):
        if not 0 <= view < self.native.views:
            raise IndexError(view)
        owner = []
        cdef fl_shape *native = <fl_shape *>zeroed(owner, self.native.field_count, sizeof(fl_shape))
        cdef fl_failure failure
        cdef int i
        for i in range(self.native.field_count):
            native[i] = shape_from(shapes[i])
        if fl_foresee_shapes(&self.native, key, view, native, &failure) != FL_OK:
            raise exception_for(&failure)
        return [shape_to_tuple(native[i]) for i in range(self.native.field_count)]
