// Runs transforms on the same random images under every build of the kernels, and fails unless
// all give the same bytes. It needs no Python and no codec, so it also runs under an emulator.
//
// Standard input has a transform a line: its ops, each a name, a count and that many args.
// Standard output gets the builds' names, then a checksum for each line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"
#include "plan/plan.h"

enum { MOST_OPS = 16, MOST_ARGS = 32, IMAGES = 24 };

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static fl_op parse(char *line) {
    static fl_op ops[MOST_OPS];
    static double args[MOST_OPS][MOST_ARGS];
    int count = 0;
    for (char *name = strtok(line, " \n"); name; name = strtok(NULL, " \n"), count++) {
        ops[count] = (fl_op){fl_find_op(name), args[count], atoi(strtok(NULL, " \n")),
                             .fill = {.count = 1, .values = {77}}, .number = count};
        require(ops[count].kind, name);
        for (int i = 0; i < ops[count].arg_count; i++) args[count][i] = atof(strtok(NULL, " \n"));
    }
    return (fl_op){fl_find_op("sequence"), .children = ops, .child_count = count};
}

// Images are allocated to the byte, so that a sanitizer sees any kernel that strays.
static fl_image random_image(fl_rng *rng) {
    int most = fl_below(rng, 3) ? 300 : 20;
    fl_shape shape = {1 + (int)fl_below(rng, most), 1 + (int)fl_below(rng, most), 3, FL_U8};
    fl_image image = fl_image_over(malloc(fl_shape_bytes(shape)), shape, fl_below(rng, 2));
    for (size_t i = 0; i < fl_shape_bytes(shape); i++) image.data[i] = (uint8_t)fl_rng_next(rng);
    return image;
}

static uint64_t checksum_of(const fl_op *transform, uint64_t key) {
    fl_rng rng = {key};
    fl_image image = random_image(&rng);
    fl_scratch scratch = {0};
    fl_error error = {0};
    fl_origin origin = {.shape = fl_shape_of(&image), .orientation = 1 + (int)(key % 8)};
    fl_draft drawn = {
        .size = fl_upright_size(&origin), .key = key, .arena = &scratch.sample, .error = &error};
    fl_plan plan;
    require(!fl_draw(transform, &drawn) && !fl_make_plan(&drawn, &origin, &plan), error.message);

    size_t bytes = fl_shape_bytes(plan.result);
    fl_image result = fl_image_over(malloc(bytes), plan.result, fl_below(&rng, 2));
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
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        fl_op transform = parse(line);
        uint64_t first = 0;
        for (int rank = 0; (fl_kernels = fl_usable_kernels(rank)); rank++) {
            uint64_t checksum = 0;
            for (uint64_t key = 0; key < IMAGES; key++)
                checksum = fl_key(checksum, checksum_of(&transform, key));
            if (rank == 0) first = checksum;
            require(checksum == first, line);
        }
        printf("\n%llx", (unsigned long long)first);
    }
    return 0;
}
