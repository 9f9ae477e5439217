// nvcc --default-stream=per-thread
// Host threads with default streams of their own, children of fork, and calls at exit.
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>
#include "../check.h"

__global__ void square(int* value) { *value *= *value; }

static int squared(int value) {
    int* place;
    if (int status = cudaMalloc(&place, sizeof value)) return -status;
    CHECK(cudaMemcpy(place, &value, sizeof value, cudaMemcpyHostToDevice));
    square<<<1, 1>>>(place);
    CHECK(cudaMemcpy(&value, place, sizeof value, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(place));
    return value;
}

static void in_child(const char* when) {
    std::fflush(stdout);
    if (fork() == 0) {
        std::printf("a child %s: %d\n", when, squared(9));
        std::fflush(stdout);
        _exit(0);
    }
    wait(nullptr);
}

int main() {
    in_child("before the first call");
    int results[4];
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) threads.emplace_back([&, i] { results[i] = squared(i + 2); });
    for (auto& thread : threads) thread.join();
    std::printf("%d %d %d %d\n", results[0], results[1], results[2], results[3]);
    in_child("after it");
    std::atexit([] { std::printf("at exit: %d\n", squared(7)); });
}
