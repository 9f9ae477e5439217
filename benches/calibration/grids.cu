// Kernels of many blocks, which the host times. Each buffer has `n` elements.
#include "timer.cuh"

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define EACH_IN_GRID(i, count) for (int i = INDEX; i < (count); i += gridDim.x * blockDim.x)

KERNEL(add_once) { out[INDEX] = words[INDEX] + reals[INDEX]; }

KERNEL(copy_in_loop) { EACH_IN_GRID(i, n / 4) ((uint4*)out)[i] = ((uint4*)words)[i]; }

KERNEL(sum_in_loop) {
    float sum = 0;
    EACH_IN_GRID(i, n) sum += reals[i];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd((float*)out, sum);
}

KERNEL(gather_at_random) { ((float*)out)[INDEX] = reals[words[INDEX] & (n - 1)]; }

KERNEL(chase_far) {
    unsigned at = INDEX;
    ROLLED(step, 64) at = (words[at] + step + (unsigned)clock() * 4099) & (n - 1);
    out[INDEX] = at;
}

KERNEL(count_in_bins) { atomicAdd(&out[words[INDEX] % 4096], 1); }

KERNEL(tree_sum) {
    __shared__ unsigned partial[256];
    unsigned t = threadIdx.x;
    partial[t] = words[INDEX];
    for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) partial[t] += partial[t + step];
    }
    if (t == 0) out[blockIdx.x] = partial[0];
}

KERNEL(five_points) {
    int at = INDEX + 1024;
    if (at < n - 1024) ((float*)out)[at] = reals[at - 1024] + reals[at - 1] + reals[at + 1] + reals[at + 1024] - 4 * reals[at];
}

KERNEL(iterate) {
    float x = reals[INDEX];
    ROLLED(round, 8) UNROLLED(i, 32) x = x * x - 0.7f;
    ((float*)out)[INDEX] = x;
}

KERNEL(tiled_product) {
    __shared__ float a[16][16], b[16][16];
    unsigned x = threadIdx.x % 16, y = threadIdx.x / 16, row = blockIdx.x / 32 * 16 + y, column = blockIdx.x % 32 * 16 + x;
    float sum = 0;
    ROLLED(tile, 16) {
        a[y][x] = reals[row * 256 + tile * 16 + x], b[y][x] = reals[131072 + (tile * 16 + y) * 512 + column];
        __syncthreads();
        UNROLLED(k, 16) sum += a[y][k] * b[k][x];
        __syncthreads();
    }
    ((float*)out)[row * 512 + column] = sum;
}

KERNEL(nothing) {}
