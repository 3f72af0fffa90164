#include "engine/store.h"

#include <string.h>
#include <sys/mman.h>

#include "base/rng.h"

enum { ALIGNMENT = 64, BUDGET_A_BUCKET = 8192, MOST_BUCKETS = 1 << 22 };

typedef struct header {
    _Alignas(ALIGNMENT) struct header *next;
    fl_store_key key;
} header;

// At the start of its own memory.
struct fl_store {
    size_t budget, used, buckets;
    header *chains[];
};

fl_store *fl_store_new(size_t budget) {
    if (budget < BUDGET_A_BUCKET) budget = BUDGET_A_BUCKET;
    fl_store *store = mmap(NULL, budget, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (store == MAP_FAILED) return NULL;
    size_t buckets =
        budget / BUDGET_A_BUCKET < MOST_BUCKETS ? budget / BUDGET_A_BUCKET : MOST_BUCKETS;
    *store = (fl_store){budget, fl_round_up(sizeof *store + buckets * sizeof(header *), ALIGNMENT),
                        buckets};
    return store;
}

void fl_store_free(fl_store *store) {
    if (store) munmap(store, store->budget);
}

size_t fl_store_used(const fl_store *store) {
    return __atomic_load_n(&store->used, __ATOMIC_RELAXED);
}

bool fl_store_has_room(const fl_store *store, size_t bytes) {
    return sizeof(header) + fl_round_up(bytes, ALIGNMENT) <= store->budget - fl_store_used(store);
}

static size_t bucket_of(const fl_store *store, const fl_store_key *key) {
    uint64_t hash = fl_key(key->variant, key->stamp.size);
    for (int i = 0; i < 3; i++) hash = fl_key(hash, key->stamp.parts[i]);
    return hash % store->buckets;
}

void *fl_store_find(const fl_store *store, const fl_store_key *key) {
    header *at = __atomic_load_n(&store->chains[bucket_of(store, key)], __ATOMIC_ACQUIRE);
    while (at && memcmp(&at->key, key, sizeof *key)) at = at->next;
    return at ? at + 1 : NULL;
}

size_t fl_store_buckets(const fl_store *store) { return store->buckets; }

void *fl_store_next(const fl_store *store, size_t bucket, const void *record, fl_store_key *key) {
    header *at = record ? ((const header *)record - 1)->next
                        : __atomic_load_n(&store->chains[bucket], __ATOMIC_ACQUIRE);
    return at ? (*key = at->key, at + 1) : NULL;
}

void *fl_store_reserve(fl_store *store, size_t bytes) {
    size_t needed = sizeof(header) + fl_round_up(bytes, ALIGNMENT), used = fl_store_used(store);
    do
        if (needed > store->budget - used) return NULL;
    while (!__atomic_compare_exchange_n(&store->used, &used, used + needed, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
    return (uint8_t *)store + used + sizeof(header);
}

void fl_store_publish(fl_store *store, const fl_store_key *key, void *record) {
    header *own = (header *)record - 1, **chain = &store->chains[bucket_of(store, key)];
    own->key = *key;
    own->next = __atomic_load_n(chain, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(chain, &own->next, own, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
}
