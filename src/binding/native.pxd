# The C core's declarations.
from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef extern from "<stdbool.h>":
    ctypedef bint bool

cdef extern from "base/status.h" nogil:
    ctypedef enum fl_status:
        FL_OK, FL_NO_MEMORY, FL_OS_ERROR, FL_BAD_FILE, FL_UNSUPPORTED, FL_INVALID, FL_NEEDS_MODE
    ctypedef struct fl_error:
        int os_error
        char message[500]
    fl_status fl_fail(fl_error *error, fl_status status, const char *format, ...)

cdef extern from "base/rng.h" nogil:
    ctypedef struct fl_rng:
        uint64_t state
    uint64_t fl_key(uint64_t key, uint64_t branch)
    void fl_permute(fl_rng *rng, int64_t *order, int64_t count)

cdef extern from "base/image.h" nogil:
    ctypedef struct fl_arena:
        pass
    void *fl_arena_take(fl_arena *arena, size_t bytes)
    ctypedef enum fl_dtype:
        FL_DTYPES
    ctypedef struct fl_dtype_facts:
        const char *name
        int size
    const fl_dtype_facts fl_dtypes[]
    ctypedef struct fl_shape:
        int width, height, channels
        fl_dtype dtype
    ctypedef enum fl_meaning:
        FL_BANDS
    ctypedef struct fl_image:
        uint8_t *data
        int width, height, channels
        fl_dtype dtype
        Py_ssize_t pixel_stride, row_stride, plane_stride
        const uint8_t *limit
        bool cold
    fl_shape fl_shape_of(const fl_image *image)
    bint fl_same_shape(fl_shape a, fl_shape b)
    size_t fl_shape_bytes(fl_shape shape)
    fl_image fl_image_over(void *data, fl_shape shape, bint interleaved)
    fl_status fl_image_take(fl_arena *arena, fl_shape shape, fl_image *image)

cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fl_kernel_table:
        const char *name
    const fl_kernel_table *fl_kernels
    const fl_kernel_table *fl_usable_kernels(int rank)

cdef extern from "steps/op.h" nogil:
    ctypedef struct fl_fill:
        int count
        double values[4]
        bool has_mask_value
        double mask_value
    ctypedef struct fl_op_kind:
        pass
    ctypedef struct fl_op:
        const fl_op_kind *kind
        const double *args
        int arg_count
        const fl_op *children
        int child_count
        fl_fill fill
        fl_image operand
        int number, python_step
        unsigned traits
    fl_status fl_check_op(fl_op *op, fl_error *error)

cdef extern from "ops/registry.h" nogil:
    const fl_op_kind *fl_find_op(const char *name)

cdef extern from "steps/copy.h" nogil:
    void fl_copy_image(const fl_image *source, const fl_image *target)

cdef extern from "codecs/codec.h" nogil:
    ctypedef struct fl_bytes:
        const uint8_t *data
        size_t size
    ctypedef struct fl_limits:
        int64_t pixels, file_bytes, progressive_scans, png_text_bytes
    uint64_t fl_hash_bytes(fl_bytes bytes)
    ctypedef struct fl_listing:
        uint64_t size, modified, changed, header
    ctypedef struct fl_file:
        const char *path
        bool is_part
        uint64_t offset, size
        fl_listing listed
        bool is_deflated
        uint64_t inflated_size, inflated_crc
    ctypedef struct fl_traits:
        fl_meaning meaning
        int orientation, pages
        double white
        bool is_inverted, is_lossy
        int dropped_bits
    ctypedef struct fl_picture:
        const fl_limits *limits
        const fl_file *rest
        void *spec
        char *warning
        fl_traits traits
        fl_bytes bytes
        fl_image pixels
        fl_arena *arena
        fl_error *error
        int reading
        bool keeps_pages
    ctypedef struct fl_fallback:
        fl_status (*decode)(fl_picture *picture) noexcept
        fl_status (*decode_tiff)(fl_picture *, const int *pages, int count, int x, int y, const fl_image *) noexcept

cdef extern from "codecs/photo.h" nogil:
    ctypedef struct fl_conversion:
        int mode
        bool has_background
        uint8_t background[3]

cdef extern from "codecs/soundness.h" nogil:
    int fl_check_soundness(fl_bytes file)

cdef extern from "codecs/jpeg/jpeg.h":
    const char *fl_jpeg_version()
    size_t fl_least_bytes_to_seek

cdef extern from "codecs/webp/webp.h":
    ctypedef struct fl_webp_library:
        void *get_features
        void *decode
    fl_webp_library fl_libwebp

cdef extern from "codecs/png/png.h":
    const char *fl_png_version()
    const char *fl_zlib_version()

cdef extern from "codecs/inflate.h":
    const bool fl_has_libdeflate

cdef extern from "engine/store.h" nogil:
    ctypedef struct fl_store:
        pass
    fl_store *fl_store_new(size_t budget)
    void fl_store_free(fl_store *store)
    size_t fl_store_used(const fl_store *store)
    ctypedef struct fl_stamp:
        uint64_t size
    fl_stamp fl_stamp_bytes(fl_bytes bytes)
    ctypedef struct fl_store_key:
        fl_stamp stamp
        uint64_t variant
    void *fl_store_find(const fl_store *store, const fl_store_key *key)
    void *fl_store_reserve(fl_store *store, size_t bytes)
    void fl_store_publish(fl_store *store, const fl_store_key *key, void *record)
    size_t fl_store_buckets(const fl_store *store)
    void *fl_store_next(const fl_store *store, size_t bucket, const void *record, fl_store_key *key)

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    uint64_t atomic_load "__atomic_load_n"(const uint64_t *word, int order)
    void atomic_store "__atomic_store_n"(uint64_t *word, uint64_t value, int order)

cdef extern from "engine/index.h" nogil:
    ctypedef struct fl_indexes:
        fl_store *store
        uint64_t learned
    uint64_t *fl_points_for(fl_indexes *indexes, const fl_store_key *key)

cdef extern from "engine/sample.h" nogil:
    ctypedef struct fl_input:
        fl_file file
        fl_bytes bytes
        fl_image pixels
        fl_traits traits
    ctypedef struct fl_survey:
        fl_shape shape, loaded
        fl_traits traits
        fl_stamp content
        uint8_t head[132]
        char *warning
        bool loses_transparency
        double *counts
        double *sums
        double *squares
    enum: FL_SURVEYED_BANDS
    ctypedef struct fl_output:
        fl_survey *survey
        fl_image place, image
        bool spilled, is_lazy, is_scaled
        float scale[3]
        float bias[3]
    ctypedef struct fl_remap:
        int count
        const int64_t *keys
        const int64_t *labels
        bool by_colour
        fl_dtype dtype
        bool has_threshold
        double threshold
    ctypedef struct fl_field:
        int role, orientation, pillows
        fl_conversion conversion
        bool keeps_indices
        void *spec
        bool has_fill, has_dtype
        double fill
        fl_dtype dtype
        fl_remap remap
    ctypedef struct fl_recipe:
        const fl_op *transform
        const fl_field *fields
        int field_count, lead, views
        const char *root
        bool exact_decode, channels_last, may_seek
        fl_indexes *indexes
        fl_limits limits
        int task
        const fl_fallback *fallback
        fl_store *cache
        int identity
    ctypedef struct fl_failure:
        fl_status status
        int field
        bool with_lead
        fl_error error
    ctypedef struct fl_sample:
        const fl_recipe *recipe
        uint64_t key
        fl_input *inputs
        fl_output *outputs
        const fl_op *recorded
        int stage, recorded_count, paused_at
        bool is_loaded
        int view
        fl_failure failure
        void (*call)(void *context) noexcept nogil
        void *context
        fl_sample *before
        int awaited
    int64_t fl_now()
    fl_status fl_load_sample_here(fl_sample *)
    fl_status fl_foresee_shapes(const fl_recipe *, uint64_t key, int view, fl_shape *, fl_failure *)

cdef extern from "engine/align.h" nogil:
    double fl_most_reach(int side)

cdef extern from "engine/mix.h" nogil:
    ctypedef struct fl_mix:
        fl_image first
        Py_ssize_t sample_stride
        int samples
        double own_share
    int fl_mix_tasks(const fl_mix *mix)
    void fl_run_mix(const fl_mix *mix, int task)

cdef extern from "engine/pool.h" nogil:
    ctypedef struct fl_pool:
        pass
    ctypedef struct fl_batch:
        fl_sample *samples
        const fl_mix *mix
        int count
    int fl_pool_start(int threads, fl_pool **pool)
    void fl_pool_submit(fl_pool *pool, fl_batch *batch, bint urgent)
    bint fl_pool_wait(fl_pool *pool, fl_batch *batch, double seconds)
    void fl_pool_cancel(fl_pool *pool, fl_batch *batch)
    void fl_pool_stop(fl_pool *pool, double seconds)
    void fl_pool_release(fl_pool *pool)
    bint fl_batch_is_done(const fl_batch *batch)
    ctypedef struct fl_times:
        int64_t reading, decoding, working
    fl_times fl_pool_times(fl_pool *pool)
    int fl_pool_threads(fl_pool *pool)
