#include "codecs/jpeg/markers.h"

#include "codecs/exif.h"
#include "kernels/kernels.h"

fl_status fl_jpeg_truncated(fl_error *error) {
    return fl_fail(error, FL_BAD_FILE,
                   "the JPEG is truncated: its data ends before its last block");
}

static bool starts_segment(int marker) {
    return marker == FL_DHT || marker == FL_DAC || (marker > FL_EOI && marker <= FL_DRI) ||
           (marker >= FL_APP0 && marker <= FL_APP15) || marker == FL_COM;
}

fl_status fl_check_jpeg_end(fl_bytes scan, int64_t *scans, fl_error *error) {
    *scans = 1;
    int marker = 0, stray = 0;
    // A second SOI starts another file, as after a download that began again.
    for (size_t at = 0; at + 1 < scan.size && marker != FL_EOI && marker != FL_SOI;) {
        at += fl_kernels->find_marker(scan.data + at, scan.size - at);
        if (at + 1 >= scan.size) break;
        marker = scan.data[++at];
        *scans += marker == FL_SOS;
        if (marker == 0xff || (marker >= FL_RST0 && marker <= FL_EOI)) continue;
        if (!starts_segment(marker))
            stray = marker;
        else
            at += at + 2 < scan.size ? 1 + fl_big_endian(scan.data + at + 1, 2) : 2;
    }
    if (stray)
        return fl_fail(error, FL_UNSUPPORTED, "the JPEG's data has a stray marker 0x%02x", stray);
    return marker == FL_EOI ? FL_OK : fl_jpeg_truncated(error);
}
