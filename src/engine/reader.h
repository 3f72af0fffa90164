// One field of one sample: from its input, or from the cache, to its output.
#pragma once

#include "engine/cache.h"
#include "engine/worker.h"

typedef struct {
    // Given.
    const fl_recipe *recipe;
    int field;
    const fl_input *input;
    bool is_resumed; // the input is what a Python step returned
    fl_worker *worker;
    fl_error *error;

    // Known once open. The orientation is the input's own, which the caller may change.
    fl_origin origin;

    fl_file file;       // with the root in its path
    fl_picture picture; // not opened if the cache has all that is needed
    fl_cache_entry cached;
    fl_bytes contents; // of the file, once read
    bool has_more;     // than that, which its codec reads as needed
    char *warning;     // as in fl_picture
} fl_reader;

// Does the waiting for storage that opening and reading are likely to need.
fl_status fl_read_ahead(fl_reader *reader);
// Close the reader whether or not this succeeds.
fl_status fl_open_reader(fl_reader *reader);
// Makes `views` results from one decode. Their outputs are the recipe's field_count apart.
fl_status fl_read_field(fl_reader *reader, const fl_draft *drawn, int views, fl_output *outputs);
void fl_close_reader(fl_reader *reader);
