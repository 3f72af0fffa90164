#include "base/image.h"

bool fl_same_shape(fl_shape a, fl_shape b) {
    return a.width == b.width && a.height == b.height && a.channels == b.channels &&
           a.dtype == b.dtype;
}

fl_image fl_image_over(void *data, fl_shape shape, bool interleaved) {
    ptrdiff_t element = fl_dtype_size(shape.dtype);
    ptrdiff_t pixel = interleaved ? element * shape.channels : element;
    return (fl_image){
        .data = data,
        .width = shape.width,
        .height = shape.height,
        .channels = shape.channels,
        .dtype = shape.dtype,
        .pixel_stride = pixel,
        .row_stride = pixel * shape.width,
        .plane_stride = interleaved ? element : element * shape.width * shape.height,
        .limit = (uint8_t *)data + fl_shape_bytes(shape),
    };
}

fl_status fl_image_take(fl_arena *arena, fl_shape shape, fl_image *image) {
    void *data = fl_arena_take(arena, fl_shape_bytes(shape));
    if (!data) return FL_NO_MEMORY;
    *image = fl_image_over(data, shape, false);
    image->limit += FL_SLACK;
    return FL_OK;
}

fl_image fl_image_part(const fl_image *image, fl_rect part) {
    fl_image view = *image;
    view.data += part.y * image->row_stride + part.x * image->pixel_stride;
    view.width = part.width;
    view.height = part.height;
    return view;
}

fl_image fl_mirrored(fl_image image) {
    image.data += (image.width - 1) * image.pixel_stride;
    image.pixel_stride = -image.pixel_stride;
    return image;
}

fl_image fl_upended(fl_image image) { return fl_transposed(fl_mirrored(fl_transposed(image))); }

fl_image fl_transposed(fl_image image) {
    fl_image turned = image;
    turned.width = image.height;
    turned.height = image.width;
    turned.pixel_stride = image.row_stride;
    turned.row_stride = image.pixel_stride;
    return turned;
}

fl_status fl_check_size(double width, double height, fl_status status, fl_error *error) {
    if (!(width >= 1 && height >= 1))
        return fl_fail(error, status, "an image of %.0fx%.0f has no pixels", width, height);
    if (width * height > FL_MAX_PIXELS)
        return fl_fail(error, status, "an image of %.0fx%.0f is past the limit of %d pixels", width,
                       height, FL_MAX_PIXELS);
    return FL_OK;
}
