// The indexes of a loader's JPEGs, in a store. A key's variant is its count of points.
#pragma once

#include "codecs/codec.h"
#include "engine/store.h"

typedef struct {
    fl_store *store;
    uint64_t learned; // points, in all; atomic
} fl_indexes;

// Gives an open, seekable picture its index, if there is room. `name` may be NULL.
void fl_attach_index(fl_indexes *indexes, const char *name, fl_picture *picture);

// The points under this key, all unknown if it is new; NULL if there is no room.
uint64_t *fl_points_for(fl_indexes *indexes, const fl_store_key *key);
