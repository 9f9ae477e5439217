#include <cassert>
#include <cstdio>

extern "C" {
__device__ int counter = 7;
__constant__ int taps[4] = {1, 2, 3, 4};
__managed__ int tally = 5;

__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void idle() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void variables() { tally += counter += taps[1]; }
__global__ void say(int number) { printf("device: %d\n", number); }
__global__ void stop() { __trap(); }
__global__ void insist(int holds) { assert(holds); }

__global__ void tiled(int* values) {
    __shared__ int tile[1024];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void rank(int* ranks) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(ranks[blockIdx.x])); }
__global__ void __cluster_dims__(2, 1, 1) paired() {}

__global__ void fetch(cudaTextureObject_t texture, int* out) { out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x); }
__global__ void sample(cudaTextureObject_t texture, int* out, float x, float y) { *out = 256 * tex2D<float>(texture, x, y); }
__global__ void sample_level(cudaTextureObject_t texture, int* out, float level) { *out = tex2DLod<float>(texture, 0, 0, level); }
__global__ void sample_layer(cudaTextureObject_t texture, int* out, int layer) { *out = tex2DLayered<float>(texture, 1, 1, layer); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(int(threadIdx.x) + 50, surface, 4 * threadIdx.x, 1); }
}
