#include "codecs/tiff/page.h"

#include "codecs/tiff/compression.h"
#include "kernels/kernels.h"
#include "steps/copy.h"

enum { UNSIGNED = 1, SIGNED, FLOATING, UNTYPED };
enum { MOST_SAMPLES = 65535 };

// The smallest that holds such values, or FL_DTYPES.
static fl_dtype dtype_of(uint64_t format, uint64_t bits) {
    if (format == FLOATING)
        return bits == 16                 ? FL_F16
               : bits == 24 || bits == 32 ? FL_F32
               : bits == 64               ? FL_F64
                                          : FL_DTYPES;
    if (!bits || bits > 64 || (format != UNSIGNED && format != SIGNED && format != UNTYPED))
        return FL_DTYPES;
    if (bits > 32) return FL_I64;
    if (format == SIGNED) return bits <= 8 ? FL_I8 : bits <= 16 ? FL_I16 : FL_I32;
    return bits <= 8 ? FL_U8 : bits <= 16 ? FL_U16 : FL_U32;
}

static int side_of(uint64_t length) { return length > INT32_MAX ? INT32_MAX : (int)length; }

static uint64_t count_segments(const fl_page *page) {
    return (uint64_t)fl_divide_up(page->shape.width, page->segment.width) *
           fl_divide_up(page->shape.height, page->segment.height) *
           (page->is_planar ? page->shape.channels : 1);
}

#define FIRST(name, otherwise) fl_tag_value(file, directory->tags[FL_TAG_##name], 0, otherwise)

static fl_status lay_out(fl_tiff_file *file, const fl_directory *directory, const fl_limits *limits,
                         fl_page *page) {
    bool is_tiled = directory->tags[FL_TAG_TILE_WIDTH].count;
    page->offsets = directory->tags[is_tiled ? FL_TAG_TILE_OFFSETS : FL_TAG_STRIP_OFFSETS];
    page->sizes = directory->tags[is_tiled ? FL_TAG_TILE_BYTES : FL_TAG_STRIP_BYTES];
    page->segment =
        is_tiled ? (fl_size){side_of(FIRST(TILE_WIDTH, 0)), side_of(FIRST(TILE_HEIGHT, 0))}
                 : (fl_size){page->shape.width,
                             fl_min(side_of(FIRST(STRIP_ROWS, INT32_MAX)), page->shape.height)};
    if (!page->segment.width || !page->segment.height) return FL_UNSUPPORTED;
    FL_TRY(fl_check_pixels(page->segment.width, page->segment.height, limits, file->error));
    page->is_planar = FIRST(PLANAR, 1) == 2;
    if (!page->is_planar)
        FL_TRY(fl_check_values(page->segment, page->shape.channels, limits, file->error));
    uint64_t last = count_segments(page) - 1;
    page->is_plain &= page->offsets.count > last && page->sizes.count > last;
    // A file that is cut off is refused whatever the crop.
    uint64_t offset = fl_tag_value(file, page->offsets, last, 0),
             size = fl_tag_value(file, page->sizes, last, 0);
    if (page->compression == FL_UNCOMPRESSED && page->is_plain &&
        size) { // whose stated size is often wrong
        int rows =
            is_tiled ? page->segment.height : (page->shape.height - 1) % page->segment.height + 1;
        size = fl_shape_bytes((fl_shape){page->segment.width, rows,
                                         page->is_planar ? 1 : page->shape.channels,
                                         page->shape.dtype});
    }
    return fl_check_tiff_range(file, offset, size);
}

fl_status fl_describe_page(fl_tiff_file *file, const fl_directory *directory,
                           const fl_limits *limits, fl_page *page) {
    uint64_t bits = FIRST(BITS, 1), format = FIRST(SAMPLE_FORMAT, UNSIGNED),
             samples = FIRST(SAMPLES, 1);
    fl_dtype dtype = dtype_of(format, bits);
    if (dtype == FL_DTYPES || FIRST(DEPTH, 1) > 1)
        return fl_fail(file->error, FL_BAD_FILE,
                       "the TIFF holds complex numbers, a volume or values of an unknown kind");
    if (!samples || samples > MOST_SAMPLES) return FL_UNSUPPORTED;
    for (uint64_t i = 1; i < samples && i < 4; i++)
        if (fl_tag_value(file, directory->tags[FL_TAG_BITS], i, bits) != bits)
            return FL_UNSUPPORTED;
    page->shape =
        (fl_shape){side_of(FIRST(WIDTH, 0)), side_of(FIRST(HEIGHT, 0)), (int)samples, dtype};
    FL_TRY(file->status);
    FL_TRY(fl_check_pixels(page->shape.width, page->shape.height, limits, file->error));
    page->bits = (int)bits;
    page->compression = FIRST(COMPRESSION, FL_UNCOMPRESSED);
    page->predictor = page->compression == FL_UNCOMPRESSED || page->compression == FL_PACKBITS
                          ? FL_NO_PREDICTOR
                          : FIRST(PREDICTOR, FL_NO_PREDICTOR);
    page->is_plain =
        page->bits == 8 * fl_dtype_size(dtype) && (dtype != FL_I64 || format == SIGNED) &&
        (page->compression == FL_UNCOMPRESSED || fl_can_decompress(page->compression)) &&
        page->predictor >= FL_NO_PREDICTOR && page->predictor <= FL_FLOATING_POINT &&
        FIRST(FILL_ORDER, 1) == 1;
    FL_TRY(lay_out(file, directory, limits, page));
    return file->status;
}

static fl_status reserve(struct fl_page_buffer *buffer, size_t size, fl_arena *arena) {
    if (size <= buffer->size) return FL_OK;
    buffer->size = size > 2 * buffer->size ? size : 2 * buffer->size;
    return (buffer->data = fl_arena_take(arena, buffer->size)) ? FL_OK : FL_NO_MEMORY;
}

// One segment's share of a decode.
typedef struct {
    fl_tiff_file *file;
    const fl_page *page;
    fl_page_buffers *buffers;
    uint64_t offset, size; // in the file
    size_t pixel_bytes, row_bytes;
    int x, y; // in the segment
    fl_image to;
} segment;

// `values` starts at the first pixel that is wanted.
static void keep_rows(const segment *self, const uint8_t *values, const uint8_t *limit, int y,
                      int count) {
    fl_image to = fl_image_part(&self->to, (fl_rect){0, y, self->to.width, count});
    fl_image from = fl_image_over((void *)values, fl_shape_of(&to), true);
    from.row_stride = (ptrdiff_t)self->row_bytes;
    from.limit = limit;
    fl_copy_image(&from, &to);
}

static void to_our_order(const segment *self, uint8_t *values, size_t bytes) {
    int size = fl_dtype_size(self->to.dtype);
    if (self->file->is_big_endian) fl_kernels->swap_bytes(values, size, bytes / size);
}

static fl_status read_uncompressed(const segment *self) {
    enum { CACHED_BYTES = 1 << 17, WORTH_A_READ = 8192 };
    size_t wanted = self->to.width * self->pixel_bytes;
    bool skips_much = self->row_bytes - wanted > WORTH_A_READ;
    int most = skips_much ? 1 : fl_max((int)(CACHED_BYTES / self->row_bytes), 1);
    struct fl_page_buffer *room = &self->buffers->unpacked;
    FL_TRY(reserve(room, (most - 1) * self->row_bytes + wanted, self->buffers->arena));
    FL_TRY(fl_check_tiff_range(self->file, self->offset, 0));
    for (int y = 0, count; y < self->to.height; y += count) {
        count = fl_min(most, self->to.height - y);
        uint64_t at = self->offset + (self->y + y) * self->row_bytes + self->x * self->pixel_bytes;
        fl_bytes rows;
        FL_TRY(fl_tiff_range(self->file, at, (count - 1) * self->row_bytes + wanted, room->data,
                             &rows));
        if (self->file->is_big_endian) {
            rows.data = memmove(room->data, rows.data, rows.size);
            to_our_order(self, room->data, rows.size);
        }
        keep_rows(self, rows.data, rows.data + rows.size, y, count);
    }
    return FL_OK;
}

static fl_status read_compressed(const segment *self) {
    fl_page_buffers *buffers = self->buffers;
    size_t room = self->row_bytes * self->page->segment.height;
    FL_TRY(fl_check_tiff_range(self->file, self->offset, self->size));
    if (self->file->stream) FL_TRY(reserve(&buffers->packed, self->size, buffers->arena));
    FL_TRY(reserve(&buffers->unpacked, room, buffers->arena));
    FL_TRY(reserve(&buffers->row, self->row_bytes, buffers->arena));
    fl_bytes packed;
    FL_TRY(fl_tiff_range(self->file, self->offset, self->size, buffers->packed.data, &packed));
    if (!fl_decompress((int)self->page->compression, packed, buffers->unpacked.data,
                       (self->y + self->to.height) * self->row_bytes, room))
        return fl_fail(self->file->error, FL_UNSUPPORTED, "the TIFF's data at byte %llu is damaged",
                       (unsigned long long)self->offset);

    int size = fl_dtype_size(self->to.dtype), samples = self->to.channels;
    size_t skipped = self->x * self->pixel_bytes,
           used = skipped + self->to.width * self->pixel_bytes;
    for (int y = 0; y < self->to.height; y++) {
        uint8_t *row = buffers->unpacked.data + (self->y + y) * self->row_bytes;
        if (self->page->predictor == FL_FLOATING_POINT) {
            fl_undo_floating_point(row, size, samples, self->row_bytes / size, buffers->row.data);
            row = buffers->row.data;
        } else {
            to_our_order(self, row, used);
            if (self->page->predictor == FL_HORIZONTAL)
                fl_undo_horizontal(row, size, samples, used / size);
        }
        keep_rows(self, row + skipped, row + used + FL_SLACK, y, 1);
    }
    return FL_OK;
}

static fl_status read_segment(segment *self, uint64_t index) {
    self->offset = fl_tag_value(self->file, self->page->offsets, index, 0);
    self->size = fl_tag_value(self->file, self->page->sizes, index, 0);
    FL_TRY(self->file->status);
    if (!self->offset || !self->size) // its pixels are the file's "no data", which tifffile knows
        return fl_fail(self->file->error, FL_UNSUPPORTED, "the TIFF leaves out a strip or a tile");
    self->offset += self->page->shift;
    return self->page->compression == FL_UNCOMPRESSED ? read_uncompressed(self)
                                                      : read_compressed(self);
}

fl_status fl_read_page(fl_tiff_file *file, const fl_page *page, int x, int y, const fl_image *image,
                       fl_page_buffers *buffers) {
    fl_size cell = page->segment;
    int columns = fl_divide_up(page->shape.width, cell.width),
        rows = fl_divide_up(page->shape.height, cell.height);
    int samples = page->is_planar ? 1 : page->shape.channels;
    segment self = {file, page, buffers,
                    .pixel_bytes = (size_t)samples * fl_dtype_size(image->dtype)};
    self.row_bytes = self.pixel_bytes * cell.width;
    for (int c = 0; c < page->shape.channels; c += samples) {
        for (fl_rect part = {0}; part.y < image->height; part.y += part.height) {
            self.y = (y + part.y) % cell.height;
            part.height = fl_min(cell.height - self.y, image->height - part.y);
            uint64_t row = (uint64_t)c * rows + (y + part.y) / cell.height;
            for (part.x = 0; part.x < image->width; part.x += part.width) {
                self.x = (x + part.x) % cell.width;
                part.width = fl_min(cell.width - self.x, image->width - part.x);
                self.to = fl_planes(fl_image_part(image, part), c, samples);
                FL_TRY(read_segment(&self, row * columns + (x + part.x) / cell.width));
            }
        }
    }
    return FL_OK;
}
