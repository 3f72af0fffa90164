#include "kernels/kernels.h"

extern const fl_kernel_table fl_kernels_baseline, fl_kernels_avx2, fl_kernels_avx512,
    fl_kernels_neon;

const fl_kernel_table *fl_kernels = &fl_kernels_baseline;

const fl_kernel_table *fl_usable_kernels(int rank) {
    const fl_kernel_table *usable[3];
    int count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni"))
        usable[count++] = &fl_kernels_avx512;
    if (__builtin_cpu_supports("avx2")) usable[count++] = &fl_kernels_avx2;
#elif defined(__aarch64__)
    usable[count++] = &fl_kernels_neon;
#endif
    usable[count++] = &fl_kernels_baseline;
    return rank < count ? usable[rank] : NULL;
}
