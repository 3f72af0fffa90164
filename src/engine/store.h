// Records that are written once and kept, within a budget of bytes. It takes no lock, so a fork
// cannot leave it locked.
#pragma once

#include <stdbool.h>

#include "base/file.h"

typedef struct fl_store fl_store;

// A file that changes gets a new stamp, so its old records are never found again.
typedef struct {
    fl_stamp stamp;
    uint64_t variant;
} fl_store_key;

// NULL when memory has run out. The budget is reserved, and only touched as it is used.
fl_store *fl_store_new(size_t budget);
void fl_store_free(fl_store *store);
size_t fl_store_used(const fl_store *store);

bool fl_store_has_room(const fl_store *store, size_t bytes);

// To visit every record: the first of a bucket (0 to fl_store_buckets - 1), then the next of each.
size_t fl_store_buckets(const fl_store *store);
void *fl_store_next(const fl_store *store, size_t bucket, const void *record, fl_store_key *key);

// The record's bytes, or NULL.
void *fl_store_find(const fl_store *store, const fl_store_key *key);
// Room for a record, aligned to 64 bytes; NULL if the budget has none. Fill it, then publish it.
void *fl_store_reserve(fl_store *store, size_t bytes);
void fl_store_publish(fl_store *store, const fl_store_key *key, void *record);
