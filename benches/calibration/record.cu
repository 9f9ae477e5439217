// record MODULE.ptx < CASES: prints each line `KERNEL THREADS N` with the median cycles of five launches.
// With `BLOCKSxTHREADS` the host times the kernel, and takes off what an empty launch costs.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

const int BLOCK_LENGTH = 1 << 18, GRID_LENGTH = 1 << 24;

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

// Keeps the GPU busy while the host queues the launch, and measures its clock.
__global__ void delay(double* cycles_per_millisecond) {
    unsigned long long first, last;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(first));
    long long start = clock64();
    while (clock64() - start < 2000000) {}
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(last));
    *cycles_per_millisecond = 2e12 / (last - first);
}

template <class Launch> long long timed_by_host(Launch launch, void* scratch) {
    cudaEvent_t events[2];
    for (cudaEvent_t& event : events) check(cudaEventCreate(&event));
    delay<<<1, 1>>>((double*)scratch);
    launch();
    check(cudaEventRecord(events[0]));
    launch();
    check(cudaEventRecord(events[1]));
    double rate;
    float milliseconds;
    check(cudaMemcpy(&rate, scratch, sizeof rate, cudaMemcpyDeviceToHost));
    check(cudaEventElapsedTime(&milliseconds, events[0], events[1]));
    return milliseconds * rate;
}

__global__ void empty() {}

int main(int, char** arguments) {
    std::vector<unsigned> host_words(GRID_LENGTH);
    std::vector<float> host_reals(GRID_LENGTH);
    for (int i = 0; i < GRID_LENGTH; ++i) {
        host_words[i] = random_bits(1, i);
        host_reals[i] = 0.5 + (random_bits(2, i) >> 40) / 16777216.0;
    }
    void *words, *reals, *out, *cycles;
    for (void** buffer : {&words, &reals, &out, &cycles}) check(cudaMalloc(buffer, 4 * GRID_LENGTH));
    cudaLibrary_t module;
    check(cudaLibraryLoadFromFile(&module, arguments[1], nullptr, nullptr, 0, nullptr, nullptr, 0));

    char line[256], name[64], shape[32];
    int n;
    while (fgets(line, sizeof line, stdin) && sscanf(line, "%63s %31s %d", name, shape, &n) == 3) {
        int blocks, threads;
        bool is_grid = sscanf(shape, "%dx%d", &blocks, &threads) == 2;
        if (!is_grid) threads = blocks, blocks = 1;
        cudaKernel_t kernel;
        check(cudaLibraryGetKernel(&kernel, module, name));
        void* parameters[] = {&words, &reals, &out, &n, &cycles};
        auto launch = [&] { check(cudaLaunchKernel(kernel, blocks, threads, parameters, 0, nullptr)); };
        long long samples[5];
        for (long long& sample : samples) {
            size_t bytes = 4 * (is_grid ? n : BLOCK_LENGTH);
            check(cudaMemcpy(words, host_words.data(), bytes, cudaMemcpyHostToDevice));
            check(cudaMemcpy(reals, host_reals.data(), bytes, cudaMemcpyHostToDevice));
            check(cudaMemset(out, 0, bytes));
            if (is_grid) {
                sample = timed_by_host(launch, cycles);
                sample -= timed_by_host([] { empty<<<1, 1>>>(); }, cycles);
            } else {
                launch();
                check(cudaMemcpy(&sample, cycles, sizeof sample, cudaMemcpyDeviceToHost));
            }
        }
        std::sort(samples, samples + 5);
        printf("%s %s %d %lld\n", name, shape, n, samples[2]);
    }
}
