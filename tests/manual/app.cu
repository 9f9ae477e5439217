// Reads past its input unless `--size N` is a multiple of 32.
#include <cstdlib>

#include "reduce.cu"

int main(int argc, char** argv) {
    int size = argc > 2 ? atoi(argv[2]) : 64, *in, *total;
    cudaMalloc(&in, size * sizeof(int));
    cudaMalloc(&total, sizeof(int));
    cudaMemset(in, 0, size * sizeof(int));
    cudaMemset(total, 0, sizeof(int));
    for (int round = 0; round < 4; round++) reduce<32><<<(size + 31) / 32, 32>>>(in, total);
    cudaFree(in);
    cudaFree(total);
}
