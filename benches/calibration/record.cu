// record MODULE.ptx < CASES: for each line `KERNEL THREADS N`, prints it with the median cycles of five launches.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

const int LENGTH = 1 << 18;

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

// As `fill = "random"` in a launch file.
uint64_t random_bits(uint64_t seed, uint64_t index) {
    uint64_t z = seed + (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int main(int, char** arguments) {
    std::vector<unsigned> host_words(LENGTH);
    std::vector<float> host_reals(LENGTH);
    for (int i = 0; i < LENGTH; ++i) {
        host_words[i] = random_bits(1, i);
        host_reals[i] = 0.5 + (random_bits(2, i) >> 40) / 16777216.0;
    }
    void *words, *reals, *out, *cycles;
    for (void** buffer : {&words, &reals, &out, &cycles}) check(cudaMalloc(buffer, 4 * LENGTH));
    cudaLibrary_t module;
    check(cudaLibraryLoadFromFile(&module, arguments[1], nullptr, nullptr, 0, nullptr, nullptr, 0));

    char name[64];
    int threads, n;
    while (scanf("%63s %d %d%*[^\n]", name, &threads, &n) == 3) {
        cudaKernel_t kernel;
        check(cudaLibraryGetKernel(&kernel, module, name));
        long long samples[5];
        for (long long& sample : samples) {
            check(cudaMemcpy(words, host_words.data(), 4 * LENGTH, cudaMemcpyHostToDevice));
            check(cudaMemcpy(reals, host_reals.data(), 4 * LENGTH, cudaMemcpyHostToDevice));
            check(cudaMemset(out, 0, 4 * LENGTH));
            void* parameters[] = {&words, &reals, &out, &n, &cycles};
            check(cudaLaunchKernel(kernel, 1, threads, parameters, 0, nullptr));
            check(cudaMemcpy(&sample, cycles, sizeof sample, cudaMemcpyDeviceToHost));
        }
        std::sort(samples, samples + 5);
        printf("%s %d %d %lld\n", name, threads, n, samples[2]);
    }
}
