#include "codecs/exif.h"

#include "codecs/tiff/directory.h"

// 0 if there is no tag.
static int exif_orientation(fl_bytes exif) {
    while (FL_STARTS_WITH(exif, "Exif\0\0")) exif = fl_skip(exif, 6);
    fl_tiff_file file = {.held = exif, .size = exif.size, .error = &(fl_error){0}};
    fl_directory tags;
    if (fl_read_tiff_header(&file) != FL_OK) return 0;
    fl_read_directory(&file, &tags); // which keeps the tags before any damage
    return fl_tiff_orientation(&file, &tags);
}

static int xmp_orientation(fl_bytes xmp) {
    static const char name[] = "tiff:Orientation";
    for (const uint8_t *found;
         xmp.size && (found = memmem(xmp.data, xmp.size, name, sizeof name - 1));) {
        xmp = fl_skip(xmp, (size_t)(found - xmp.data) + sizeof name - 1);
        size_t at = FL_STARTS_WITH(xmp, "=\"") ? 2 : FL_STARTS_WITH(xmp, ">");
        if (at && at < xmp.size && xmp.data[at] >= '0' && xmp.data[at] <= '9')
            return fl_valid_orientation(xmp.data[at] - '0');
    }
    return 1;
}

int fl_orientation(fl_bytes exif, fl_bytes xmp) {
    int tag = exif.size ? exif_orientation(exif) : 0;
    return tag ? tag : xmp_orientation(xmp);
}
