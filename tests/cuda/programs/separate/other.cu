__constant__ int factor;
__managed__ int total = 100000;

__device__ int scaled(int value) { return factor * value; }

static __global__ void count() { atomicAdd(&total, 1); }

void count_elsewhere() { count<<<1, 5>>>(); }
