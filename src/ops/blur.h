#pragma once

#include "base/image.h"

// Taps beyond this radius weigh too little to show in 8 bits.
int fl_gaussian_radius(double sigma, int most);
// 2 * radius + 1 weights that add up to one. NULL when memory has run out.
double *fl_gaussian(double sigma, int radius, fl_arena *arena);
