// MixUp and CutMix: each sample of a finished batch takes in the one before it, in place.
#pragma once

#include "base/image.h"

typedef struct {
    fl_image first; // the part of sample 0 that is mixed; planar
    ptrdiff_t sample_stride;
    int samples;
    double own_share; // 0 replaces
} fl_mix;

// The work is split across the image, not the batch, so that no task reads what another writes.
int fl_mix_tasks(const fl_mix *mix);
void fl_run_mix(const fl_mix *mix, int task);
