// Every kind of variable, with values that can be worked out by hand. Built with `nvcc -G -ptx`.
#include <cstdio>

struct Point { float x; int n; char tag[2]; };
struct Flags { unsigned low : 3; int high : 5; };
enum Mode { Off, On };
__device__ int counter = 7;
__constant__ float taps[2] = {0.5f, 2.0f};

__device__ __forceinline__ int twice(int value) {
    int result = 2 * value;
    return result;
}

__device__ __noinline__ float scale(Point* point, const float& by) {
    float product = point->x * by;
    return product;
}

extern "C" __global__ void variables(float* out, int bias) {
    __shared__ float tile[2][64];
    extern __shared__ short spill[];
    int t = threadIdx.x;
    int list[3] = {t, 2, bias};
    Point point = {1.5f, t, {'a', 27}};
    Flags flags = {5, -3};
    Mode mode = On;
    for (int i = 0; i < 2; i++) {
        tile[i][t] = twice(list[i]);
    }
    spill[t % 4] = 9;
    __syncthreads();
    float scaled = scale(&point, taps[t % 2]);
    if (t == 33) printf("%c[2J%d\n", point.tag[1], flags.high);
    out[t] = scaled + tile[0][63 - t] + counter + mode + spill[0];
}
