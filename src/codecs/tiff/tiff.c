// TIFF, with all its bits, bands and pages. The usual compressions are undone here, and the others
// by tifffile. Pillow takes the files whose values have to be interpreted, such as a palette's.
#include "codecs/tiff/tiff.h"

#include <math.h>

#include "codecs/exif.h"
#include "codecs/tiff/compression.h"
#include "codecs/tiff/stack.h"

enum { WHITE_IS_ZERO, BLACK_IS_ZERO, RGB };
enum { NOT_ALPHA, PREMULTIPLIED_ALPHA, ALPHA };
enum { IS_REDUCED = 1, IS_TRANSPARENCY_MASK = 4 };
enum { MOST_PAGES = 65535 };

typedef struct {
    fl_tiff_file file;
    fl_stream stream;
    fl_page *pages; // that are kept
    int count, room;
    bool has_bands_last; // each page is one row, and each of its columns a band
} decoder;

#define FIRST(name, otherwise)                                                                     \
    fl_tag_value(&self->file, directory->tags[FL_TAG_##name], 0, otherwise)

static fl_status keep_page(decoder *self, fl_picture *picture, const fl_page *page) {
    if (self->count == self->room) {
        fl_page *pages = FL_TAKE(picture->arena, fl_page, self->room = 4 * self->room + 1);
        if (!pages) return FL_NO_MEMORY;
        self->pages = self->count ? memcpy(pages, self->pages, sizeof *pages * self->count) : pages;
    }
    self->pages[self->count++] = *page;
    if ((int64_t)self->count * page->shape.channels > MOST_PAGES)
        return fl_fail(picture->error, FL_BAD_FILE,
                       "the TIFF is past the limit of %d bands and pages", MOST_PAGES);
    if (fl_same_shape(page->shape, self->pages->shape)) return FL_OK;
    return fl_fail(picture->error, FL_INVALID,
                   "the TIFF's pages differ in size, bands or dtype, so they cannot be the "
                   "channels of one image");
}

static fl_status keep_directory(decoder *self, fl_picture *picture, const fl_directory *directory,
                                int number) {
    fl_page page = {.number = number};
    FL_TRY(fl_describe_page(&self->file, directory, picture->limits, &page));
    return keep_page(self, picture, &page);
}

// A pyramid's smaller levels and a thumbnail are not pages.
static fl_status read_later_pages(decoder *self, fl_picture *picture, bool keeps) {
    fl_directory later, *directory = &later;
    for (int number = 1; self->file.next; number++) {
        FL_TRY(fl_read_directory(&self->file, directory));
        if (!directory->tags[FL_TAG_WIDTH].count ||
            FIRST(SUBFILE_TYPE, 0) & (IS_REDUCED | IS_TRANSPARENCY_MASK))
            continue;
        picture->traits.pages++;
        if (keeps) FL_TRY(keep_directory(self, picture, directory, number));
    }
    return FL_OK;
}

// Of a large stack, only the first page may have a directory. A description that promises pages for
// which the file has no room is left over from another file.
static fl_status add_unlisted_pages(decoder *self, fl_picture *picture, int64_t pages, bool keeps) {
    fl_page first = self->pages[0];
    uint64_t bytes = fl_shape_bytes(first.shape),
             start = fl_tag_value(&self->file, first.offsets, 0, 0);
    if (!first.is_plain || first.compression != FL_UNCOMPRESSED || self->file.size < start ||
        (self->file.size - start) / bytes < (uint64_t)pages)
        return FL_OK;
    picture->traits.pages = (int)pages;
    for (int i = 1; keeps && i < pages; i++) {
        first.shift += bytes;
        FL_TRY(keep_page(self, picture, &first));
    }
    return FL_OK;
}

static fl_status read_stack(decoder *self, fl_picture *picture, const fl_directory *first) {
    fl_stack stack =
        fl_read_stack(&self->file, first->tags[FL_TAG_DESCRIPTION], self->pages->shape);
    self->has_bands_last = stack.order == FL_BANDS_LAST;
    bool keeps = picture->keeps_pages || self->has_bands_last;
    bool is_bands = stack.is_array && stack.pages > 1 && self->pages->shape.channels == 1;
    if (keeps)
        FL_TRY(read_later_pages(self, picture, true));
    else if ((picture->warning || is_bands) && read_later_pages(self, picture, false) != FL_OK)
        self->file.status = FL_OK; // they were only being counted
    if (picture->traits.pages == 1 && (keeps || is_bands || picture->warning))
        FL_TRY(add_unlisted_pages(self, picture, stack.pages, keeps));
    // tifffile calls any three or four planes colours.
    bool is_planes = stack.is_array && self->pages->is_planar && picture->reading == FL_AS_VALUES;
    if (self->count > 1 || is_planes || (is_bands && picture->traits.pages > 1))
        picture->traits.meaning = FL_BANDS;
    if (stack.order != FL_BANDS_IN_DOUBT || self->count == 1) return FL_OK;
    return fl_fail(
        picture->error, FL_INVALID,
        "the TIFF holds an array of (%d, %d, %d), whose bands may be first or last: save it "
        "with metadata={'axes': 'CYX'} or 'YXC', or pass the array",
        self->count, self->pages->shape.height, self->pages->shape.width);
}

static fl_status find_orientation(decoder *self, fl_picture *picture,
                                  const fl_directory *directory) {
    if ((picture->traits.orientation = fl_tiff_orientation(&self->file, directory))) return FL_OK;
    fl_tag tag = directory->tags[FL_TAG_XMP];
    fl_bytes xmp = {0};
    if (tag.count && tag.at <= self->file.size && tag.count <= self->file.size - tag.at) {
        uint8_t *room = fl_arena_take(picture->arena, tag.count);
        if (!room) return FL_NO_MEMORY;
        FL_TRY(fl_tiff_range(&self->file, tag.at, tag.count, room, &xmp));
    }
    picture->traits.orientation = fl_orientation((fl_bytes){0}, xmp);
    return FL_OK;
}

// FL_UNSUPPORTED where Pillow has the last word on what the values mean.
static fl_status interpret(decoder *self, fl_picture *picture, const fl_directory *directory) {
    const fl_page *page = self->pages;
    uint64_t photometric = FIRST(PHOTOMETRIC, page->bits > 8 ? BLACK_IS_ZERO : WHITE_IS_ZERO);
    int extras = page->shape.channels - (photometric == RGB ? 3 : 1);
    uint64_t extra =
        extras == 1 ? FIRST(EXTRA_SAMPLES, photometric == RGB ? ALPHA : NOT_ALPHA) : NOT_ALPHA;
    bool is_colour = photometric <= RGB && (!extras || extra != NOT_ALPHA);
    bool is_jpeg = page->compression == FL_JPEG || page->compression == FL_OLD_JPEG;
    bool needs_converting = photometric > RGB || extra == PREMULTIPLIED_ALPHA;
    bool is_pillows =
        photometric > RGB ? page->shape.channels <= 4 : is_colour && (is_jpeg || page->bits < 8);
    if ((is_pillows && page->bits <= 8) || (needs_converting && picture->reading == FL_AS_COLOURS))
        return FL_UNSUPPORTED;
    picture->traits.meaning = is_colour ? FL_COLOURS : FL_BANDS;
    picture->traits.is_lossy = is_jpeg;
    picture->traits.is_inverted = photometric == WHITE_IS_ZERO && fl_is_unsigned(page->shape.dtype);
    if (page->bits != 8 * fl_dtype_size(page->shape.dtype))
        picture->traits.white = ldexp(1, page->bits) - 1;
    return FL_OK;
}

static fl_status open_tiff(fl_picture *picture) {
    decoder *self = picture->state = FL_TAKE(picture->arena, decoder, 1);
    if (!self) return FL_NO_MEMORY;
    *self = (decoder){
        .file = {.held = picture->bytes, .size = picture->bytes.size, .error = picture->error}};
    if (picture->rest) {
        FL_TRY(fl_open_stream(*picture->rest, picture->limits->file_bytes, &self->stream,
                              picture->error));
        self->file.stream = &self->stream;
        self->file.size = self->stream.size;
    }
    fl_directory first;
    FL_TRY(fl_read_tiff_header(&self->file));
    FL_TRY(fl_read_directory(&self->file, &first));
    FL_TRY(keep_directory(self, picture, &first, 0));
    FL_TRY(interpret(self, picture, &first));
    FL_TRY(find_orientation(self, picture, &first));
    FL_TRY(self->file.status);
    FL_TRY(read_stack(self, picture, &first));

    fl_shape page = picture->shape = self->pages->shape;
    picture->shape.channels *= self->count;
    if (!self->has_bands_last) return FL_OK;
    picture->shape = (fl_shape){page.height, self->count, page.width, page.dtype};
    picture->traits.pages = 1;
    picture->traits.meaning = page.width == 1 ? FL_COLOURS : FL_BANDS;
    return fl_check_pixels(page.height, self->count, picture->limits, picture->error);
}

// `image` has the channels of `count` pages.
static fl_status read_pages(decoder *self, fl_picture *picture, const fl_page *pages, int count,
                            int x, int y, const fl_image *image, fl_arena *arena) {
    fl_page_buffers buffers = {.arena = arena};
    fl_status status = FL_OK;
    for (int i = 0, channels = pages->shape.channels; i < count && status == FL_OK; i++) {
        fl_image own = fl_planes(*image, i * channels, channels);
        status = pages[i].is_plain ? fl_read_page(&self->file, &pages[i], x, y, &own, &buffers)
                                   : FL_UNSUPPORTED;
    }
    if (status != FL_UNSUPPORTED) return status;
    int *numbers = FL_TAKE(arena, int, count);
    if (!numbers) return FL_NO_MEMORY;
    for (int i = 0; i < count; i++) numbers[i] = pages[i].number;
    return picture->fallback->decode_tiff(picture, numbers, count, x, y, image);
}

static fl_status decode_tiff(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                             fl_image *image) {
    (void)reduction;
    decoder *self = picture->state;
    fl_shape shape = {part.width, part.height, picture->shape.channels, picture->shape.dtype};
    FL_TRY(fl_check_values((fl_size){part.width, part.height}, shape.channels, picture->limits,
                           picture->error));
    FL_TRY(fl_image_take(arena, shape, image));
    if (!self->has_bands_last)
        return read_pages(self, picture, self->pages, self->count, part.x, part.y, image, arena);
    fl_image as_pages = fl_image_over(
        image->data, (fl_shape){shape.channels, shape.width, shape.height, shape.dtype}, false);
    const uint8_t *limit = image->limit;
    *image = fl_image_over(image->data, shape, true);
    image->limit = limit;
    return read_pages(self, picture, self->pages + part.y, part.height, 0, part.x, &as_pages,
                      arena);
}

static void close_tiff(fl_picture *picture) {
    decoder *self = picture->state;
    if (self && self->file.stream) fl_close_stream(self->stream);
}

const fl_codec fl_tiff_codec = {open_tiff, decode_tiff, close_tiff};
