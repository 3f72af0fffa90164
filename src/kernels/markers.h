// Searching a JPEG's coded data, where a 0xff that is data is followed by a 0.
#pragma once

static size_t find_marker(const uint8_t *from, size_t count) {
    size_t at = 0;
    while (at + VEC < count &&
           !any((vu8)((load(from + at, VEC) == 0xff) & (load(from + at + 1, VEC) != 0))))
        at += VEC;
    for (; at + 1 < count; at++)
        if (from[at] == 0xff && from[at + 1]) return at;
    return count;
}
