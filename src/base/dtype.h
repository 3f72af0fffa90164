// Element types, and the slow but general way between any two of them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    FL_U8,
    FL_I8,
    FL_U16,
    FL_I16,
    FL_U32,
    FL_I32,
    FL_I64,
    FL_F16,
    FL_BF16,
    FL_F32,
    FL_F64,
    FL_DTYPES,
} fl_dtype;

typedef struct {
    const char *name;
    int size;
    double lowest, highest;
} fl_dtype_facts;

extern const fl_dtype_facts fl_dtypes[FL_DTYPES];

static inline int fl_dtype_size(fl_dtype dtype) { return fl_dtypes[dtype].size; }
static inline bool fl_is_float(fl_dtype dtype) { return dtype >= FL_F16; }
static inline bool fl_is_unsigned(fl_dtype dtype) { return !fl_dtypes[dtype].lowest; }
static inline double fl_white(fl_dtype dtype) {
    return fl_is_float(dtype) ? 1 : fl_dtypes[dtype].highest;
}

// Both round to nearest, ties to even.
uint16_t fl_to_f16(float value);
uint16_t fl_to_bf16(float value);

void fl_read_doubles(const void *from, fl_dtype dtype, double *to, size_t count);
// Integers are rounded and clamped.
void fl_write_doubles(const double *from, void *to, fl_dtype dtype, size_t count);
