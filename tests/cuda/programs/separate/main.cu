// nvcc -rdc=true
// Device code and variables of two files, and a cooperative launch.
#include <cooperative_groups.h>
#include "../check.h"

extern __device__ int scaled(int value);
extern __constant__ int factor;
extern __managed__ int total;
void count_elsewhere();

__global__ void rotate(int* values) {
    auto grid = cooperative_groups::this_grid();
    values[grid.thread_rank()] = scaled(grid.thread_rank());
    grid.sync();
    atomicAdd(&total, values[(grid.thread_rank() + 32) % grid.size()]);
}

int main() {
    std::printf("at first %d\n", total);
    int *values, three = 3;
    CHECK(cudaMalloc(&values, 128 * sizeof(int)));
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    void* arguments[] = {&values};
    CHECK(cudaLaunchCooperativeKernel((void*)rotate, 4, 32, arguments));
    count_elsewhere();
    CHECK(cudaDeviceSynchronize());
    std::printf("then %d\n", total);
}
