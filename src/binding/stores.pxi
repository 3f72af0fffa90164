cdef class Store:
    """Records, within a budget of bytes."""

    cdef fl_store *native

    def __cinit__(self, size_t budget):
        self.native = fl_store_new(budget)
        if not self.native:
            raise MemoryError(f"cannot reserve {budget} bytes")

    def __dealloc__(self):
        fl_store_free(self.native)

    @property
    def used(self):
        return fl_store_used(self.native)


cdef class Indexes(Store):
    """The indexes of JPEGs. A record is stored as its key, then the points that the key counts."""

    cdef fl_indexes indexes

    def __cinit__(self):
        self.indexes.store = self.native

    @property
    def learned(self):
        return atomic_load(&self.indexes.learned, RELAXED)

    def dump(self, Py_ssize_t chunk_bytes):
        cdef fl_store_key key
        cdef const void *record
        cdef size_t bucket, at, i
        cdef uint64_t point
        chunk = bytearray()
        for bucket in range(fl_store_buckets(self.native)):
            record = fl_store_next(self.native, bucket, NULL, &key)
            while record:
                chunk += (<const char *>&key)[:sizeof(key)]
                at = len(chunk)
                chunk += bytes(key.variant * sizeof(point))
                for i in range(key.variant):  # threads may be adding points meanwhile
                    point = atomic_load(<const uint64_t *>record + i, RELAXED)
                    memcpy(<char *>chunk + at + i * sizeof(point), &point, sizeof(point))
                if len(chunk) >= chunk_bytes:
                    yield chunk
                    chunk = bytearray()
                record = fl_store_next(self.native, bucket, record, &key)
        if chunk:
            yield chunk

    def merge(self, const uint64_t[::1] words not None):
        cdef fl_store_key key
        cdef uint64_t *points
        cdef size_t i, at = 0, count = words.shape[0], key_words = sizeof(key) // sizeof(uint64_t)
        while count - at > key_words:
            memcpy(&key, &words[at], sizeof(key))
            at += key_words
            if key.variant > count - at:
                return
            points = fl_points_for(&self.indexes, &key)
            for i in range(key.variant if points else 0):
                if words[at + i]:
                    atomic_store(&points[i], words[at + i], RELAXED)
            at += key.variant


cdef enum:
    FACT_WORDS = 8


cdef class Facts(Store):
    """Up to eight numbers for each of very many paths, in a fraction of a dict's memory."""

    cdef uint64_t *find(self, path, fl_store_key *key) except? NULL:
        cdef bytes name = PyUnicode_EncodeFSDefault(path)
        key.stamp, key.variant = fl_stamp_bytes(fl_bytes(<const uint8_t *><const char *>name, len(name))), 0
        return <uint64_t *>fl_store_find(self.native, key)

    @cython.critical_section
    def get(self, str path, int count):
        cdef fl_store_key key
        cdef uint64_t *words = self.find(path, &key)
        return [words[i] for i in range(min(count, FACT_WORDS))] if words else None

    @cython.critical_section
    def put(self, str path, values):
        cdef fl_store_key key
        cdef uint64_t *words = self.find(path, &key)
        if not words:
            words = <uint64_t *>fl_store_reserve(self.native, FACT_WORDS * sizeof(uint64_t))
            if not words:
                return
            fl_store_publish(self.native, &key, words)
        for i, value in enumerate(values[:FACT_WORDS]):
            words[i] = value
