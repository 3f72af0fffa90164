// The warps that a matrix describes: affine, rotation and perspective.
#include <math.h>

#include "ops/geometry.h"
#include "ops/warp.h"

static double radians(double degrees) { return degrees * (M_PI / 180); }

// torchvision draws in single precision.
static double draw_between(fl_rng *rng, const double range[2]) {
    return (float)fl_uniform(rng, range[0], range[1]);
}

// Sets the matrix's offsets so that the output's point `from` looks at the input's point `to`.
static void pin(double matrix[8], double from_x, double from_y, const double to[2]) {
    matrix[2] = to[0] - matrix[0] * from_x - matrix[1] * from_y;
    matrix[5] = to[1] - matrix[3] * from_x - matrix[4] * from_y;
}

// torchvision's affine parameters: degrees, pixels, and a centre in the image's coordinates.
typedef struct {
    double angle, shift[2], scale, shear[2], centre[2];
} affine_parameters;

static fl_status add_affine(fl_draft *draft, const affine_parameters *affine, fl_filter filter,
                            fl_fill fill) {
    // The forward map shears along y, then along x, then turns. Its determinant is 1.
    double turn = radians(affine->angle), shear_y = radians(affine->shear[1]);
    double slant = tan(radians(affine->shear[0])), scale = affine->scale;
    double xx = cos(turn - shear_y) / cos(shear_y), yx = sin(turn - shear_y) / cos(shear_y);
    double xy = -(xx * slant + sin(turn)), yy = cos(turn) - yx * slant;
    double matrix[8] = {yy / scale, -xy / scale, 0, -yx / scale, xx / scale};
    const double *centre = affine->centre;
    pin(matrix, centre[0] + affine->shift[0], centre[1] + affine->shift[1], centre);
    return fl_add_warp(draft, matrix, draft->size, (fl_point){0}, filter, fill);
}

// `shear` has a range for x, then one for y.
FL_RANDOM_OP(affine, FL_OP_WARPS, filter, angle[2], scale[2], shear[4], shift[2], has_centre,
             centre[2]) {
    const double sides[] = {draft->size.width, draft->size.height};
    affine_parameters affine = {.angle = draw_between(rng, args->angle)};
    affine.scale = draw_between(rng, args->scale);
    for (int axis = 0; axis < 2; axis++) {
        double most = args->shift[axis] * sides[axis];
        affine.shear[axis] = draw_between(rng, args->shear + 2 * axis);
        affine.shift[axis] = rint(fl_uniform(rng, -most, most));
        affine.centre[axis] = args->has_centre ? args->centre[axis] : sides[axis] / 2;
    }
    return add_affine(draft, &affine, (fl_filter)args->filter, op->fill);
}

// The whole pixels that the image's corners span along one row of the matrix.
static double extent(const double row[3], fl_size size) {
    double across = row[0] * size.width, down = row[1] * size.height;
    return ceil(fmax(across, 0) + fmax(down, 0) + row[2]) -
           floor(fmin(across, 0) + fmin(down, 0) + row[2]);
}

// Anticlockwise, about the middle if `centre` is NULL.
static fl_status add_rotation(fl_draft *draft, double degrees, const double *centre, bool expands,
                              fl_filter filter, fl_fill fill) {
    fl_size in = draft->size, out = in;
    degrees -= 360 * floor(degrees / 360);
    bool keeps_frame = expands || in.width == in.height || fmod(degrees, 180) == 0;
    if (!centre && fmod(degrees, 90) == 0 && keeps_frame)
        return fl_add_quarter_turns(draft, (int)degrees / 90 % 4);

    const double middle[] = {in.width / 2.0, in.height / 2.0};
    if (!centre) centre = middle;
    // Rounded, so that a right angle has exact zeros.
    double cosine = rint(cos(radians(degrees)) * 1e15) / 1e15,
           sine = rint(sin(radians(degrees)) * 1e15) / 1e15;
    double matrix[8] = {cosine, -sine, 0, sine, cosine};
    pin(matrix, centre[0], centre[1], centre);
    fl_point box_shift = {0};
    if (expands) {
        double width = extent(matrix, in), height = extent(matrix + 3, in);
        FL_TRY(fl_check_size(width, height, FL_INVALID, draft->error));
        out = (fl_size){(int)width, (int)height};
        pin(matrix, (width - in.width) / 2, (height - in.height) / 2,
            (double[]){matrix[2], matrix[5]});
        // torchvision puts the turned image's corners against the frame's edge for boxes alone.
        box_shift.x = cosine * matrix[2] + sine * matrix[5] - fmin(cosine * in.width, 0) -
                      fmin(sine * in.height, 0);
        box_shift.y = cosine * matrix[5] - sine * matrix[2] - fmin(-sine * in.width, 0) -
                      fmin(cosine * in.height, 0);
    }
    return fl_add_warp(draft, matrix, out, box_shift, filter, fill);
}

FL_RANDOM_OP(rotation, FL_OP_WARPS, filter, angle[2], expands, has_centre, centre[2]) {
    return add_rotation(draft, draw_between(rng, args->angle),
                        args->has_centre ? args->centre : NULL, args->expands,
                        (fl_filter)args->filter, op->fill);
}

// Gauss-Jordan elimination; the solution ends up in the last column. False if there is none.
static bool solve(double system[8][9]) {
    for (int column = 0; column < 8; column++) {
        int pivot = column;
        for (int row = column; row < 8; row++)
            if (fabs(system[row][column]) > fabs(system[pivot][column])) pivot = row;
        double divisor = system[pivot][column];
        if (fabs(divisor) < 1e-9) return false;
        for (int k = 0; k < 9; k++) {
            double scaled = system[pivot][k] / divisor;
            system[pivot][k] = system[column][k];
            system[column][k] = scaled;
        }
        for (int row = 0; row < 8; row++)
            for (int k = 8; row != column && k >= column; k--)
                system[row][k] -= system[row][column] * system[column][k];
    }
    return true;
}

FL_RANDOM_OP(perspective, FL_OP_WARPS, filter, distortion) {
    const int sides[] = {draft->size.width, draft->size.height};
    double system[8][9] = {0};
    for (int corner = 0; corner < 4; corner++) {
        double from[2], to[2]; // each corner moves inwards
        for (int axis = 0; axis < 2; axis++) {
            double inset = (double)fl_below(rng, (int)(args->distortion * (sides[axis] / 2)) + 1);
            bool far = corner >> axis & 1;
            from[axis] = far ? sides[axis] - 1 : 0;
            to[axis] = far ? from[axis] - inset : inset;
        }
        for (int axis = 0; axis < 2; axis++) {
            double *row = system[2 * corner + axis];
            row[3 * axis] = to[0], row[3 * axis + 1] = to[1], row[3 * axis + 2] = 1;
            row[6] = -from[axis] * to[0], row[7] = -from[axis] * to[1], row[8] = from[axis];
        }
    }
    if (!solve(system)) return FL_OK; // the corners fell on one line
    double matrix[8];
    for (int i = 0; i < 8; i++) matrix[i] = (float)system[i][8];
    return fl_add_warp(draft, matrix, draft->size, (fl_point){0}, (fl_filter)args->filter,
                       op->fill);
}
