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

static size_t unstuff(const uint8_t *from, size_t count, uint8_t *to, size_t *written) {
    size_t at = 0, out = 0;
    while (at < count) {
        size_t run = from[at] != 0xff, most = 1;
        if (at + VEC <= count) {
            vu8 bytes = load(from + at, VEC);
            store(to + out, bytes, VEC);
            run = first_set((vu8)(bytes == 0xff));
            if (run == (most = VEC)) { // a branch, so that the next load need not wait for `run`
                at += VEC, out += VEC;
                continue;
            }
        } else {
            to[out] = from[at];
        }
        at += run, out += run;
        if (run == most) continue;
        if (at + 1 == count || from[at + 1]) break;
        at += 2, out += 1;
    }
    *written = out;
    return at;
}
