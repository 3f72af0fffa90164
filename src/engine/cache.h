// The cache of decoded images. For each file it has what the header said, and the result of the
// fixed steps at each reduction and orientation that was needed.
#pragma once

#include "engine/recipe.h"

// What the cache has of one file, as one field of one recipe reads it.
typedef struct {
    fl_store *store; // NULL if the input is not to be cached
    fl_stamp stamp;
    uint64_t field;
    struct fl_cached_facts *facts; // NULL until the origin is cached
} fl_cache_entry;

fl_cache_entry fl_find_cache_entry(const fl_recipe *recipe, int field, fl_stamp stamp);

// Whether it has the pixels that were last needed, so that the file is unlikely to be read.
bool fl_cache_spares_file(const fl_cache_entry *entry);

// Each `get` returns whether the cache has it.
bool fl_get_cached_origin(const fl_cache_entry *entry, fl_origin *origin);
void fl_cache_origin(fl_cache_entry *entry, const fl_origin *origin);

// `head` has a plan's fixed steps, and `kept` gets their result.
bool fl_get_cached_pixels(const fl_cache_entry *entry, const fl_plan *head, int orientation,
                          fl_image *kept);
fl_status fl_cache_pixels(const fl_cache_entry *entry, const fl_plan *head, int orientation,
                          fl_image source, fl_scratch *scratch, fl_image *kept);
