// One kernel for each thing that a guess must get right. kernels.ptx is `nvcc -ptx -arch=sm_80` of this.
#include <assert.h>

__global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

// A larger block would make the blocks' outputs overlap.
extern "C" __global__ void fixed_tile(int* out) { out[blockIdx.x * 96 + threadIdx.x] = threadIdx.x; }

extern "C" __global__ void transpose(const float* in, float* out, int n) {
    __shared__ float tile[16][17];
    tile[threadIdx.y][threadIdx.x] = in[(blockIdx.y * 16 + threadIdx.y) * n + blockIdx.x * 16 + threadIdx.x];
    __syncthreads();
    out[(blockIdx.x * 16 + threadIdx.y) * n + blockIdx.y * 16 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

extern "C" __global__ void __launch_bounds__(64) reverse(double* data) {
    extern __shared__ double staged[];
    staged[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void scatter(const int* to, int* out) { out[to[threadIdx.x]] = threadIdx.x; }

struct View { char tag; int width; float* data; };
extern "C" __global__ void by_value(View view) {
    if (threadIdx.x < view.width) view.data[threadIdx.x] = view.tag;
}

extern "C" __global__ void rows(int** rows) { rows[threadIdx.x][1] = threadIdx.x; }

// The count must shrink to fit the array, and the race must survive that.
extern "C" __global__ void racy_count(const int* in, int count, int* out) {
    __shared__ int staged[4];
    for (int i = 0; i < count; ++i) staged[i] = in[threadIdx.x * count + i];
    out[threadIdx.x] = staged[threadIdx.x % 2];
}

extern "C" __global__ void picky(int magic) { assert(magic == 12345); }

__device__ int* set_by_host;
extern "C" __global__ void unset_global(int value) { set_by_host[threadIdx.x] = value; }

extern "C" __global__ void before_start(const int* in, int* out) {
    int i = threadIdx.x;
    out[i] = in[i] - in[i - 1];
}
