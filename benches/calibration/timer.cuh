// Every kernel here is one block with these parameters, and times the third run of its body.
// `words` holds 2^18 random words, `reals` as many floats from 0.5 to 1.5, and `out` as many zeros.
#pragma once

#define KERNEL(name) \
    extern "C" __global__ void name(unsigned* words, float* reals, unsigned* out, int n, long long* cycles)

#define EACH(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)
#define ROLLED(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); ++i)
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

const unsigned ALL = 0xffffffff;

// The second barrier cannot issue until the first has opened.
__device__ inline long long block_clock() {
    __syncthreads();
    __syncthreads();
    return clock64();
}

template <class Body> __device__ inline void timed(long long* cycles, Body body) {
    long long elapsed = 0;
#pragma unroll 1
    for (int repetition = 0; repetition < 3; ++repetition) {
        long long start = block_clock();
        body();
        elapsed = block_clock() - start;
    }
    if (threadIdx.x == 0) *cycles = elapsed;
}
