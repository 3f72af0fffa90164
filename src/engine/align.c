#include "engine/align.h"

#include <math.h>

#include "ops/geometry.h"

fl_status fl_unequal_sizes(fl_lead lead, fl_size a, fl_size b, fl_error *error) {
    bool is_turned = lead.origin->tag > 4 && a.width == b.height && a.height == b.width;
    return fl_fail(error, FL_INVALID, "their sizes differ: %dx%d and %dx%d (width x height)%s",
                   a.width, a.height, b.width, b.height,
                   is_turned ? ". The photo's EXIF tag gives it a quarter turn, and orientation= "
                               "names the other frame"
                             : "");
}

static fl_size stored_size(const fl_origin *origin) {
    return (fl_size){origin->shape.width, origin->shape.height};
}

// An annotation may have been drawn on the photo as stored or as shown. Gives the turn it needs.
static fl_status choose_frame(fl_lead lead, const fl_field *field, bool fits_stored,
                              bool fits_upright, int *orientation, fl_error *error) {
    int tag = lead.origin->orientation;
    *orientation = 1;
    if (tag == 1 || field->orientation == FL_UPRIGHT) return FL_OK;
    if (field->orientation == FL_STORED) return *orientation = tag, FL_OK;
    if (lead.field->orientation == FL_UPRIGHT || !fits_stored) return FL_OK;
    if (!fits_upright) return *orientation = tag, FL_OK;
    return fl_fail(error, FL_INVALID,
                   "the photo has the EXIF orientation tag %d, and the sizes do not show whether "
                   "it was annotated before or after being turned: pass orientation='stored' if "
                   "before, or orientation='upright' if after",
                   tag);
}

fl_status fl_align_image(fl_lead lead, const fl_field *field, fl_origin *origin, fl_error *error) {
    if (field->role == FL_PHOTO || origin->orientation != 1) return FL_OK;
    fl_size own = stored_size(origin);
    return choose_frame(lead, field, fl_same_size(own, stored_size(lead.origin)),
                        fl_same_size(own, fl_upright_size(lead.origin)), &origin->orientation,
                        error);
}

static bool marks_fit(const fl_marks *marks, fl_size size) {
    if (marks->header->width)
        return marks->header->width == size.width && marks->header->height == size.height;
    double right = fl_most_reach(size.width), bottom = fl_most_reach(size.height);
    for (const fl_mark *mark = marks->each; mark < marks->each + marks->count; mark++)
        if (fmax(mark->x, mark->right) > right || fmax(mark->y, mark->bottom) > bottom)
            return false;
    return true;
}

fl_status fl_align_marks(fl_lead lead, const fl_field *field, fl_marks *marks, fl_arena *arena,
                         fl_error *error) {
    if (!marks->count) return FL_OK;
    fl_size stored = stored_size(lead.origin), upright = fl_upright_size(lead.origin);
    int orientation;
    bool fits_stored = marks_fit(marks, stored), fits_upright = marks_fit(marks, upright);
    bool fits_neither = !fits_stored && !fits_upright && !marks->header->width;
    FL_TRY(choose_frame(lead, field, fits_stored || fits_neither, fits_upright || fits_neither,
                        &orientation, error));
    fl_size size = orientation == 1 ? upright : stored;
    fl_marks_header *header = marks->header;
    if (header->width && !marks_fit(marks, size))
        return fl_unequal_sizes(lead, size, (fl_size){(int)header->width, (int)header->height},
                                error);
    if (header->is_normalised) fl_scale_marks(marks, size.width, size.height);
    header->is_normalised = false;
    fl_draft turn = {
        .size = size, .marks = marks, .marks_count = 1, .arena = arena, .error = error};
    return fl_add_orientation(&turn, orientation);
}
