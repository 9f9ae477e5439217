template <int THREADS> __global__ void reduce(const int* in, int* total) {
    atomicAdd(total, in[blockIdx.x * THREADS + threadIdx.x]);
}
