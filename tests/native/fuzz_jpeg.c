// Damages JPEGs at random, and checks that seeking gives what libjpeg gives by itself: the same
// pixels or the same failure. A crop must also be that part of the whole. Then it damages the index
// too, which may give any pixels but must stay in bounds.
//
// Usage: fuzz_jpeg ROUNDS FILE...   It prints how many decodes ended in the splice, and out of it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "codecs/jpeg/jpeg.h"
#include "kernels/kernels.h"

enum { MOST_POINTS = 300, MOST_PIXELS = 1 << 20, CROPS = 3 };

static const fl_limits LIMITS = {FL_MAX_PIXELS, 1 << 30, 100, 1 << 20};
static long spliced, abandoned;

static fl_status refuse(fl_picture *picture) {
    return fl_fail(picture->error, FL_BAD_FILE, "no fallback");
}

static fl_rect draw_part(fl_rng *rng, int width, int height) {
    fl_rect part = {.x = (int)fl_below(rng, width)};
    part.y = (int)fl_below(rng, height);
    part.width = 1 + (int)fl_below(rng, width - part.x);
    part.height = 1 + (int)fl_below(rng, height - part.y);
    return part;
}

// A checksum of the status and the pixels of the crop that `key` draws.
static uint64_t decode(fl_bytes file, uint64_t key, const fl_jpeg_index *index, bool from_whole) {
    fl_arena arena = {0};
    fl_error error;
    fl_picture picture = {.bytes = file,
                          .may_seek = index,
                          .fallback = &(fl_fallback){.decode = refuse},
                          .limits = &LIMITS,
                          .arena = &arena,
                          .error = &error};
    uint64_t checksum = fl_open_picture(&picture);
    if (!checksum && (int64_t)picture.shape.width * picture.shape.height < MOST_PIXELS) {
        fl_rng rng = {key};
        int reduction = 1 << fl_below(&rng, 4);
        fl_image image;
        if (index) picture.index = *index;
        fl_rect whole = {0, 0, fl_divide_up(picture.shape.width, reduction),
                         fl_divide_up(picture.shape.height, reduction)};
        fl_rect part = draw_part(&rng, whole.width, whole.height);
        checksum =
            picture.codec->decode(&picture, from_whole ? whole : part, reduction, &arena, &image);
        if (from_whole && !checksum) image = fl_image_part(&image, part);
        for (int row = 0, rows = checksum ? 0 : image.channels * image.height; row < rows; row++)
            for (int x = 0; x < image.width; x++)
                checksum = checksum * 1000003 +
                           fl_row(&image, row % image.channels, row / image.channels)[x];
        spliced += picture.may_seek;
        abandoned += index && !picture.may_seek;
    }
    fl_close_picture(&picture);
    fl_arena_free(&arena);
    return checksum;
}

// Allocated to the byte, so that the sanitizer sees any read past the end.
static fl_bytes damaged(fl_bytes file, fl_rng *rng) {
    size_t size = fl_below(rng, 8) ? file.size : 4 + (size_t)fl_below(rng, (int64_t)file.size - 4);
    uint8_t *data = memcpy(malloc(size), file.data, size);
    memcpy(data + size - 2, "\xff\xd9", 2);
    for (int64_t changes = fl_below(rng, 4); changes; changes--) {
        size_t at =
            3 + (size_t)fl_below(rng, (int64_t)(fl_below(rng, 3) || size < 700 ? size : 700) - 3);
        const int values[] = {data[at] ^ 1 << fl_below(rng, 8), (int)fl_below(rng, 256), 0, 0xff,
                              0xd0 + (int)fl_below(rng, 8)};
        int value = values[fl_below(rng, 5)];
        for (int64_t run = fl_below(rng, 6) ? 1 : fl_below(rng, 40); run && at < size; run--)
            data[at++] = (uint8_t)value;
    }
    return (fl_bytes){data, size};
}

static bool seeking_agrees(fl_bytes original, uint64_t round) {
    fl_rng rng = {fl_key(0, round)};
    fl_bytes file = damaged(original, &rng);
    fl_jpeg_index index = {.count = (int)fl_below(&rng, MOST_POINTS)};
    index.points = calloc((size_t)index.count, sizeof *index.points);
    bool agrees = true;
    for (int crop = 0; crop < CROPS; crop++) {
        uint64_t key = fl_rng_next(&rng);
        uint64_t plain = decode(file, key, NULL, false);
        agrees &= decode(file, key, &index, false) == plain;
        if (!crop) agrees &= decode(file, key, NULL, true) == plain;
    }
    for (int i = 0; i < index.count; i++) index.points[i] = fl_rng_next(&rng) >> fl_below(&rng, 20);
    decode(file, round, &index, false);
    free(index.points);
    free((void *)file.data);
    return agrees;
}

int main(int count, char **arguments) {
    fl_least_bytes_to_seek = 0;
    for (long round = 0, rank = 0; round < atol(arguments[1]); round++) {
        fl_arena arena = {0};
        fl_bytes file;
        const char *path = arguments[2 + round % (count - 2)];
        if (!(fl_kernels = fl_usable_kernels((int)rank++)))
            fl_kernels = fl_usable_kernels((int)(rank = 0));
        if (fl_read_encoded((fl_file){.path = path}, &LIMITS, true, &arena, &file, &(bool){0},
                            &(fl_error){0}) ||
            !seeking_agrees(file, (uint64_t)round)) {
            fprintf(stderr, "round %ld failed, on %s\n", round, path);
            return 1;
        }
        fl_arena_free(&arena);
    }
    printf("%ld %ld\n", spliced, abandoned);
    return 0;
}
