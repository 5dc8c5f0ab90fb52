#pragma once

namespace h5zarr {

#if defined(__x86_64__)

template <auto kernel, class... Arguments>
[[gnu::target("avx2")]] void with_avx2(Arguments... arguments) {
    kernel(arguments...);
}

/// Runs a loop that is compiled twice, as AVX2 where the processor has it. The kernel must be `always_inline`.
template <auto kernel, class... Arguments>
void vectorised(Arguments... arguments) {
    if (__builtin_cpu_supports("avx2")) return with_avx2<kernel>(arguments...);
    kernel(arguments...);
}

#else

template <auto kernel, class... Arguments>
void vectorised(Arguments... arguments) {
    kernel(arguments...);
}

#endif

}  // namespace h5zarr
