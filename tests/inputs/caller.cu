extern __device__ int twice(int);
extern "C" __global__ void caller(int *out) { *out = twice(21); }
