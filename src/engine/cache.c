#include "engine/cache.h"

#include <string.h>

typedef struct fl_cached_facts {
    fl_origin origin;
    bool spares_file;       // atomic
    fl_codebook codebook[]; // if the origin has one
} cached_facts;

// The facts are under a reduction and an orientation of 0, which no pixels have.
static fl_store_key key_for(const fl_cache_entry *self, int reduction, int orientation) {
    return (fl_store_key){self->stamp, self->field << 8 | (uint64_t)(reduction << 4 | orientation)};
}

fl_cache_entry fl_find_cache_entry(const fl_recipe *recipe, int field, fl_stamp stamp) {
    fl_cache_entry entry = {recipe->cache, stamp,
                            .field = (uint64_t)recipe->identity << 24 | (uint64_t)field};
    fl_store_key key = key_for(&entry, 0, 0);
    entry.facts = fl_store_find(entry.store, &key);
    return entry;
}

bool fl_cache_spares_file(const fl_cache_entry *self) {
    return self->facts && __atomic_load_n(&self->facts->spares_file, __ATOMIC_RELAXED);
}

static void note_spares_file(const fl_cache_entry *self, bool spares) {
    if (self->facts) __atomic_store_n(&self->facts->spares_file, spares, __ATOMIC_RELAXED);
}

bool fl_get_cached_origin(const fl_cache_entry *self, fl_origin *origin) {
    if (self->facts) *origin = self->facts->origin;
    return self->facts;
}

void fl_cache_origin(fl_cache_entry *self, const fl_origin *origin) {
    const fl_codebook *codebook = origin->codebook;
    cached_facts *facts =
        fl_store_reserve(self->store, sizeof *facts + (codebook ? sizeof *codebook : 0));
    if (!facts) return;
    *facts = (cached_facts){.origin = *origin};
    if (codebook) facts->origin.codebook = memcpy(facts->codebook, codebook, sizeof *codebook);
    fl_store_key key = key_for(self, 0, 0);
    fl_store_publish(self->store, &key, self->facts = facts);
}

bool fl_get_cached_pixels(const fl_cache_entry *self, const fl_plan *head, int orientation,
                          fl_image *kept) {
    fl_store_key key = key_for(self, head->reduction, orientation);
    void *record = fl_store_find(self->store, &key);
    if (record) *kept = fl_image_over(record, head->result, false);
    note_spares_file(self, record);
    return record;
}

fl_status fl_cache_pixels(const fl_cache_entry *self, const fl_plan *head, int orientation,
                          fl_image source, fl_scratch *scratch, fl_image *kept) {
    void *record = fl_store_reserve(self->store, fl_shape_bytes(head->result));
    if (record)
        *kept = fl_image_over(record, head->result, false);
    else // another thread took the last of it
        FL_TRY(fl_image_take(&scratch->sample, head->result, kept));
    FL_TRY(fl_run_plan(head, source, kept, scratch));
    fl_store_key key = key_for(self, head->reduction, orientation);
    if (record) fl_store_publish(self->store, &key, record);
    note_spares_file(self, record);
    return FL_OK;
}
