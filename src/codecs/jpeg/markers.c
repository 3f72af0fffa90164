#include "codecs/jpeg/markers.h"

#include "codecs/exif.h"
#include "kernels/kernels.h"

enum {
    DHT = 0xc4,
    DAC = 0xcc,
    SOI = 0xd8,
    EOI = 0xd9,
    DRI = 0xdd,
    APP0 = 0xe0,
    APP15 = 0xef,
    COM = 0xfe
};

fl_status fl_jpeg_truncated(fl_error *error) {
    return fl_fail(error, FL_BAD_FILE, "the JPEG is truncated: its data ends with no end marker");
}

static bool starts_segment(int marker) {
    return marker == DHT || marker == DAC || (marker > EOI && marker <= DRI) ||
           (marker >= APP0 && marker <= APP15) || marker == COM;
}

fl_status fl_check_jpeg_end(fl_bytes scan, fl_error *error) {
    for (size_t at = 0; at + 1 < scan.size;) {
        at += fl_kernels->find_marker(scan.data + at, scan.size - at);
        if (at + 1 >= scan.size) break;
        int marker = scan.data[++at];
        if (marker == EOI) return FL_OK;
        if (marker == SOI) break; // another file starts, as after a download that began again
        if (marker == 0xff || (marker >= FL_JPEG_RST0 && marker < SOI)) continue;
        if (!starts_segment(marker))
            return fl_fail(error, FL_UNSUPPORTED, "the JPEG's data has a stray marker 0x%02x",
                           marker);
        if (at + 2 >= scan.size) break;
        at += 1 + fl_big_endian(scan.data + at + 1, 2);
    }
    return fl_jpeg_truncated(error);
}
