#include "codecs/jpeg/markers.h"

#include "codecs/exif.h"
#include "kernels/kernels.h"

enum {
    DHT = 0xc4,
    DAC = 0xcc,
    SOI = 0xd8,
    EOI = 0xd9,
    SOS = 0xda,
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

fl_status fl_check_jpeg_end(fl_bytes scan, int64_t most_scans, fl_error *error) {
    int64_t scans = 1;
    int marker = 0, stray = 0;
    // A second SOI starts another file, as after a download that began again.
    for (size_t at = 0; at + 1 < scan.size && marker != EOI && marker != SOI;) {
        at += fl_kernels->find_marker(scan.data + at, scan.size - at);
        if (at + 1 >= scan.size) break;
        marker = scan.data[++at];
        scans += marker == SOS;
        if (marker == 0xff || (marker >= FL_JPEG_RST0 && marker <= EOI)) continue;
        if (!starts_segment(marker))
            stray = marker;
        else
            at += at + 2 < scan.size ? 1 + fl_big_endian(scan.data + at + 1, 2) : 2;
    }
    FL_TRY(fl_check_limit(scans, most_scans, "progressive_scans", error));
    if (stray)
        return fl_fail(error, FL_UNSUPPORTED, "the JPEG's data has a stray marker 0x%02x", stray);
    return marker == EOI ? FL_OK : fl_jpeg_truncated(error);
}
