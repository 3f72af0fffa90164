#include "codecs/jpeg/script.h"

#include "codecs/exif.h"
#include "codecs/jpeg/markers.h"
#include "kernels/kernels.h"

// With more, a damaged coefficient could overflow 16 bits, and differently from libjpeg's.
enum { MOST_BITS_TO_COME = 4 };

fl_script fl_open_script(fl_bytes file, const fl_frame *frame) {
    return (fl_script){.rest = fl_skip(file, 2), .frame = frame};
}

static bool note_tables(fl_script *self, fl_bytes body) {
    while (body.size) {
        if (body.size < 17 || body.data[0] & ~0x13) return false;
        size_t size = 17;
        for (int length = 1; length <= 16; length++) size += body.data[length];
        if (size > body.size || size > 17 + 256) return false;
        self->tables[body.data[0] >> 4][body.data[0] & 3] = body.data;
        body = fl_skip(body, size);
    }
    return true;
}

static bool count_bits(fl_script *self, int component, int before, int after) {
    uint8_t *to_come = self->bits_to_come[component];
    for (int step = self->first; step <= self->last; step++) {
        if (to_come[step] != (before ? before + 1 : 0)) return false;
        to_come[step] = (uint8_t)(after + 1);
    }
    return true;
}

static bool read_scan_header(fl_script *self, fl_bytes body) {
    if (!body.size || !body.data[0] || body.size != 4 + 2 * (size_t)body.data[0]) return false;
    const uint8_t *band = body.data + body.size - 3;
    int before = band[2] >> 4, after = band[2] & 15;
    self->count = body.data[0], self->first = band[0], self->last = band[1];
    self->refines = before;
    bool is_ac = self->first;
    if (is_ac ? self->last < self->first || self->last > 63 || self->count > 1 : self->last)
        return false;
    if (after > MOST_BITS_TO_COME || (before && after != before - 1)) return false;
    for (int i = 0, c = 0; i < self->count; i++, c++) {
        int id = body.data[1 + 2 * i], table = body.data[2 + 2 * i] >> (is_ac ? 0 : 4) & 15;
        while (c < self->frame->count && self->frame->components[c].id != id) c++;
        if (c == self->frame->count || table > 3 || !count_bits(self, c, before, after))
            return false;
        self->components[i] = c;
        self->codes[i] = self->tables[is_ac][table];
        if (!self->codes[i] && (is_ac || !self->refines)) return false;
    }
    return true;
}

// libjpeg blurs the blocks of a file that is not.
static bool is_complete(const fl_script *self) {
    for (int i = 0; i < self->frame->count * 64; i++)
        if (self->bits_to_come[i / 64][i % 64] != 1) return false;
    return true;
}

// Between scans, only what changes nothing; before them, what libjpeg has read already.
static bool can_pass_over(const fl_script *self, int marker) {
    if (marker == FL_COM || (marker >= FL_APP0 && marker <= FL_APP15)) return true;
    return !self->count && (marker == FL_DQT || marker == FL_SOF2);
}

bool fl_next_scan(fl_script *self) {
    while (self->rest.size >= 2 && self->rest.data[0] == 0xff) {
        int marker = self->rest.data[1];
        if (marker == FL_EOI) return self->count = 0, is_complete(self);
        size_t length = self->rest.size < 4 ? 0 : fl_big_endian(self->rest.data + 2, 2);
        if (length < 2 || length > self->rest.size - 2) return false;
        fl_bytes body = {self->rest.data + 4, length - 2};
        self->rest = fl_skip(self->rest, length + 2);
        if (marker == FL_SOS) return read_scan_header(self, body);
        if (marker == FL_DRI && body.size == 2)
            self->restart_interval = (int)fl_big_endian(body.data, 2);
        else if (!(marker == FL_DHT ? note_tables(self, body) : can_pass_over(self, marker)))
            return false;
    }
    return false;
}

static fl_bytes after_data(fl_bytes rest) {
    for (;;) {
        rest = fl_skip(rest, fl_kernels->find_marker(rest.data, rest.size));
        if (rest.size < 2 || (rest.data[1] != 0xff && (rest.data[1] & ~7) != FL_RST0)) return rest;
        rest = fl_skip(rest, 1);
    }
}

bool fl_is_regular(fl_script script) {
    for (; fl_next_scan(&script); script.rest = after_data(script.rest))
        if (!script.count) return true;
    return false;
}
