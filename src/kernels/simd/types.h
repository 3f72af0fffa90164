// Vector types of VEC bytes. The primitives that each instruction set supplies over them:
//
//   load_some(p, n), store_some(p, v, n)  the first n < VEC bytes
//   zip8_low/high, zip16_low/high         interleave two vectors, within each 16 bytes
//   pack16(a, b), pack8(a, b)             narrow two vectors, saturating, within each 16 bytes
//   in_order(v)                           puts pack8(pack16(a, b), pack16(c, d)) in order a b c d
//   madd(sum, a, b)                       sum + a[2i] * b[2i] + a[2i + 1] * b[2i + 1]
//   min16(a, b), max16(a, b)              of signed 16-bit elements
//   mulhi(a, b)                           the upper half of unsigned 16-bit products
//   look_up(table, v)                     table[v[i]], for a table of 256 bytes
//   widen(v)                              the first LANES bytes, each as an int32
//   widen64(v)                            the first LANES / 2 bytes, each as an int64
//   first_set(v)                          the first byte that a comparison set, or VEC
//   any(v)                                whether any byte is not zero
//   reversed(v)                           the bytes, last first
//   pick(row, origins, control)           16-bit values of bytes: each WINDOW bytes of the result
//                                         are row[origin + the low byte of control], and control's
//                                         high bytes are 0x80
//   gather32(base, offsets)               the four bytes at each offset
//   evens32(a, b), odds32(a, b)           every other 32-bit element of a and then of b
//   stream(p, v)                          an aligned store past the cache; end_streaming() after
//   to_f16(v)                             half precision, in the first VEC / 2 bytes
#pragma once

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { LANES = VEC / 4 };

typedef uint8_t vu8 __attribute__((vector_size(VEC)));
typedef int16_t vi16 __attribute__((vector_size(VEC)));
typedef uint16_t vu16 __attribute__((vector_size(VEC)));
typedef int32_t vi32 __attribute__((vector_size(VEC)));
typedef uint32_t vu32 __attribute__((vector_size(VEC)));
typedef float vf32 __attribute__((vector_size(VEC)));
typedef double vf64 __attribute__((vector_size(VEC)));
