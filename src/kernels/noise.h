// Random fields. These are plain loops, which the compiler vectorises.
#pragma once

#include <math.h>

INLINE uint32_t scrambled(uint64_t key, uint32_t index) {
    uint32_t bits = index * 0x9e3779b9u + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

static void uniform_noise(uint64_t key, uint32_t first, float *to, size_t count) {
    for (uint32_t i = 0; i < (uint32_t)count; i++)
        to[i] = (float)(int32_t)scrambled(key, first + i) * 0x1p-31f;
}

typedef union {
    float value;
    int32_t bits;
} float_bits;

// Within 2e-5, by the series for artanh on the mantissa.
INLINE float logarithm(float x) {
    float_bits parts = {x};
    float exponent = (float)((parts.bits >> 23) - 127);
    parts.bits = (parts.bits & 0x7fffff) | 0x3f800000;
    float z = (parts.value - 1) / (parts.value + 1), square = z * z;
    return exponent * 0.69314718f +
           z * (2 + square * (2.0f / 3 + square * (0.4f + square * 2 / 7)));
}

// The normal quantile within 5e-4 (Abramowitz and Stegun, 26.2.23), out to six sigma.
static void normal_noise(uint64_t key, uint32_t first, float mean, float sigma, float *to,
                         size_t count) {
    for (uint32_t i = 0; i < (uint32_t)count; i++) {
        uint32_t bits = scrambled(key, first + i);
        float t = sqrtf(-2 * logarithm(((float)(int32_t)(bits >> 1) + 0.5f) * 0x1p-32f));
        float_bits normal = {t - (2.515517f + t * (0.802853f + t * 0.010328f)) /
                                     (1 + t * (1.432788f + t * (0.189269f + t * 0.001308f)))};
        normal.bits ^= (int32_t)(bits << 31);
        to[i] = normal.value * sigma + mean;
    }
}

static void add_noise(const uint8_t *restrict from, const float *restrict noise, bool clamp,
                      uint8_t *restrict to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int sum = from[i] + (int)noise[i];
        to[i] = (uint8_t)(clamp ? fl_clamp(sum, 0, 255) : sum);
    }
}
