// Runs transforms on the same random images under every build of the kernels, and fails unless
// all give the same bytes. It needs no Python and no codec, so it also runs under an emulator.
//
// Standard input has a transform a line: an op's name, its counts of args and children, those.
// A line that starts with "+" runs on 16-bit images of many bands.
// Standard output gets the builds' names, then a checksum for each line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"
#include "ops/registry.h"
#include "plan/plan.h"

enum { IMAGES = 24 };

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static char *word(void) { return strtok(NULL, " \n"); }

static fl_op parse(const char *name, fl_arena *arena, int *numbered) {
    fl_op op = {fl_find_op(name), .fill = {.count = 1, .values = {77}}, .number = ++*numbered};
    require(op.kind, name);
    double *args = FL_TAKE(arena, double, op.arg_count = atoi(word()));
    fl_op *children = FL_TAKE(arena, fl_op, op.child_count = atoi(word()));
    for (int i = 0; i < op.arg_count; i++) args[i] = atof(word());
    for (int i = 0; i < op.child_count; i++) children[i] = parse(word(), arena, numbered);
    op.args = args;
    op.children = children;
    fl_error error = {0};
    require(!fl_check_op(&op, &error), error.message);
    return op;
}

// Images are allocated to the byte, so that a sanitizer sees any kernel that strays.
static fl_image random_image(fl_rng *rng, bool is_deep) {
    int most = fl_below(rng, 3) ? 300 : 20;
    fl_shape shape = {1 + (int)fl_below(rng, most), 1 + (int)fl_below(rng, most), 3, FL_U8};
    if (is_deep) shape.channels = 1 + (int)fl_below(rng, 14), shape.dtype = FL_U16;
    fl_image image = fl_image_over(malloc(fl_shape_bytes(shape)), shape, fl_below(rng, 2));
    for (size_t i = 0; i < fl_shape_bytes(shape); i++) image.data[i] = (uint8_t)fl_rng_next(rng);
    return image;
}

static uint64_t checksum_of(const fl_op *transform, uint64_t key, bool is_deep) {
    fl_rng rng = {key};
    fl_image image = random_image(&rng, is_deep);
    fl_scratch scratch = {0};
    fl_error error = {0};
    fl_origin origin = {.shape = fl_shape_of(&image), .orientation = 1 + (int)(key % 8)};
    fl_draft drawn = {
        .size = fl_upright_size(&origin), .key = key, .arena = &scratch.sample, .error = &error};
    fl_plan plan;
    require(!fl_draw(transform, &drawn) && !fl_make_plan(&drawn, &(fl_field){0}, &origin, &plan) &&
                !fl_finish_plan(&plan, 1, &scratch.sample),
            error.message);

    size_t bytes = fl_shape_bytes(plan.result);
    fl_image result = fl_image_over(malloc(bytes), plan.result, fl_below(&rng, 2));
    result.cold = true;
    require(!fl_run_plan(&plan, fl_image_part(&image, plan.needed[0]), &result, &scratch),
            "no memory");
    uint64_t checksum = 0;
    for (size_t i = 0; i < bytes; i++) checksum = checksum * 1000003 + result.data[i];
    free(image.data);
    free(result.data);
    fl_free_scratch(&scratch);
    return checksum;
}

int main(void) {
    for (int rank = 0; fl_usable_kernels(rank); rank++)
        printf("%s ", fl_usable_kernels(rank)->name);
    for (char line[1 << 16]; fgets(line, sizeof line, stdin);) {
        fl_arena arena = {0};
        fl_op transform = parse(strtok(line + (line[0] == '+'), " "), &arena, &(int){0});
        uint64_t first = 0;
        for (int rank = 0; (fl_kernels = fl_usable_kernels(rank)); rank++) {
            uint64_t checksum = 0;
            for (uint64_t key = 0; key < IMAGES; key++)
                checksum = fl_key(checksum, checksum_of(&transform, key, line[0] == '+'));
            if (rank == 0) first = checksum;
            require(checksum == first, "the builds differ on the line after the last checksum");
        }
        printf("\n%llx", (unsigned long long)first);
        fl_arena_free(&arena);
    }
    return 0;
}
