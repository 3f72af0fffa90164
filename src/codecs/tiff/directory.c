#include "codecs/tiff/directory.h"

#include "codecs/exif.h"

enum { BYTE = 1, ASCII, RATIONAL = 5, UNDEFINED = 7, SIGNED_RATIONAL = 10, FLOAT, DOUBLE };

static const uint8_t type_sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};

bool fl_is_tiff(fl_bytes start) {
    return FL_STARTS_WITH(start, "II*\0") || FL_STARTS_WITH(start, "MM\0*") ||
           FL_STARTS_WITH(start, "II+\0") || FL_STARTS_WITH(start, "MM\0+");
}

fl_status fl_check_tiff_range(const fl_tiff_file *file, uint64_t at, uint64_t size) {
    if (at <= file->size && size <= file->size - at) return FL_OK;
    return fl_fail(file->error, FL_BAD_FILE, "the TIFF is truncated: it ends at byte %llu",
                   (unsigned long long)file->size);
}

fl_status fl_tiff_range(fl_tiff_file *file, uint64_t at, uint64_t size, uint8_t *room,
                        fl_bytes *bytes) {
    FL_TRY(fl_check_tiff_range(file, at, size));
    if (at + size <= file->held.size) return *bytes = (fl_bytes){file->held.data + at, size}, FL_OK;
    *bytes = (fl_bytes){room, size};
    return fl_read_range(*file->stream, at, size, room, file->error);
}

static fl_status find_bytes(fl_tiff_file *file, uint64_t at, int size, const uint8_t **bytes) {
    FL_TRY(fl_check_tiff_range(file, at, (uint64_t)size));
    if (at + size <= file->held.size) return *bytes = file->held.data + at, FL_OK;
    if (at < file->window_start || at + size > file->window_end) {
        size_t some = file->size - at < sizeof file->window ? file->size - at : sizeof file->window;
        file->window_end = 0;
        FL_TRY(fl_read_range(*file->stream, at, some, file->window, file->error));
        file->window_start = at, file->window_end = at + some;
    }
    *bytes = file->window + (at - file->window_start);
    return FL_OK;
}

// 0 if it cannot be read, which the file's status then says.
static uint64_t number_at(fl_tiff_file *file, uint64_t at, int size) {
    const uint8_t *bytes;
    fl_status status = find_bytes(file, at, size, &bytes);
    if (status != FL_OK) return file->status = file->status ? file->status : status, 0;
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[file->is_big_endian ? i : size - 1 - i];
    return value;
}

fl_status fl_read_tiff_header(fl_tiff_file *file) {
    if (!FL_STARTS_WITH(file->held, "II") && !FL_STARTS_WITH(file->held, "MM"))
        return FL_UNSUPPORTED;
    file->is_big_endian = file->held.data[0] == 'M';
    file->is_bigtiff = number_at(file, 2, 2) == '+';
    file->next = file->is_bigtiff ? number_at(file, 8, 8) : number_at(file, 4, 4);
    return file->status;
}

#define CASE(name, code)                                                                           \
    case code: return FL_TAG_##name;

static fl_tag_name name_of(uint64_t code) {
    switch (code) { FL_TIFF_TAGS(CASE) }
    return FL_TAGS;
}

fl_status fl_read_directory(fl_tiff_file *file, fl_directory *directory) {
    *directory = (fl_directory){0};
    int word = file->is_bigtiff ? 8 : 4, count_bytes = file->is_bigtiff ? 8 : 2,
        tag_bytes = 4 + 2 * word;
    uint64_t count = number_at(file, file->next, count_bytes), at = file->next + count_bytes;
    if (file->tags_read++ > file->size / tag_bytes)
        return fl_fail(file->error, FL_BAD_FILE, "the TIFF's pages go round in a circle");
    for (; count && !file->status; count--, at += tag_bytes, file->tags_read++) {
        fl_tag_name name = name_of(number_at(file, at, 2));
        if (name == FL_TAGS || directory->tags[name].count) continue; // the first counts
        fl_tag tag = {at + 4 + word, number_at(file, at + 4, word),
                      (int)number_at(file, at + 2, 2)};
        uint64_t size = tag.type < (int)sizeof type_sizes ? type_sizes[tag.type] : 0;
        if (!size || !tag.count || tag.count > UINT32_MAX) continue;
        uint64_t elsewhere = number_at(file, tag.at, word);
        if (tag.count * size > (uint64_t)word) tag.at = elsewhere;
        if (!file->status) directory->tags[name] = tag;
    }
    // Some writers end the file with the last tag.
    file->next = file->status || at + word > file->size ? 0 : number_at(file, at, word);
    return file->status;
}

uint64_t fl_tag_value(fl_tiff_file *file, fl_tag tag, uint64_t index, uint64_t otherwise) {
    if (index >= tag.count) return otherwise;
    int size = type_sizes[tag.type];
    uint64_t at = tag.at + index * size;
    if (tag.type == RATIONAL || tag.type == SIGNED_RATIONAL) {
        uint64_t over = number_at(file, at, 4), under = number_at(file, at + 4, 4);
        return under && over % under == 0 ? over / under : otherwise;
    }
    union {
        uint64_t whole;
        float narrow;
        double wide;
    } value = {number_at(file, at, size)};
    if (tag.type != FLOAT && tag.type != DOUBLE) return value.whole;
    double real = tag.type == FLOAT ? value.narrow : value.wide;
    return real >= 0 && real <= UINT32_MAX && real == (uint32_t)real ? (uint32_t)real : otherwise;
}

int fl_tiff_orientation(fl_tiff_file *file, const fl_directory *directory) {
    fl_tag tag = directory->tags[FL_TAG_ORIENTATION];
    if (!tag.count) return 0;
    bool is_number = tag.type != BYTE && tag.type != ASCII && tag.type != UNDEFINED; // to Pillow
    return is_number ? fl_valid_orientation(fl_tag_value(file, tag, 0, 1)) : 1;
}
