// Small, ordinary kernels, which show the rewrites of ptxas that the model must allow for.
#include "timer.cuh"

KERNEL(saxpy) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) reals[i] = 0.5f * reals[i + n] + reals[i];
    });
}

KERNEL(copy_vectors) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) ((uint4*)out)[i] = __ldg((uint4*)words + i);
    });
}

KERNEL(dot_product) {
    __shared__ float partial[32];
    timed(cycles, [&] {
        float sum = 0;
        for (int i = threadIdx.x; i < n; i += blockDim.x) sum += reals[i] * reals[i + n];
        for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL, sum, step);
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
        __syncthreads();
        if (threadIdx.x == 0)
            for (int warp = 1; warp < blockDim.x / 32; ++warp) sum += partial[warp];
        out[threadIdx.x] = sum;
    });
}

KERNEL(reduce_interleaved) {
    __shared__ unsigned partial[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        for (int tile = 0; tile < n; ++tile) {
            partial[t] = words[tile * 512 + t];
            __syncthreads();
            for (unsigned step = 1; step < blockDim.x; step *= 2) {
                if (t % (2 * step) == 0) partial[t] += partial[t + step];
                __syncthreads();
            }
            if (t == 0) out[tile] = partial[0];
        }
    });
}

KERNEL(scan_doubling) {
    __shared__ unsigned sums[2][256];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        for (int tile = 0; tile < n; ++tile) {
            int side = 0;
            sums[0][t] = words[tile * 256 + t];
            __syncthreads();
            for (unsigned step = 1; step < blockDim.x; step *= 2, side ^= 1) {
                sums[side ^ 1][t] = sums[side][t] + (t >= step ? sums[side][t - step] : 0);
                __syncthreads();
            }
            out[tile * 256 + t] = sums[side][t];
        }
    });
}

KERNEL(bitonic_sort) {
    __shared__ unsigned keys[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        keys[t] = words[t];
        __syncthreads();
        for (unsigned size = 2; size <= n; size *= 2) {
            for (unsigned step = size / 2; step > 0; step /= 2) {
                unsigned other = t ^ step;
                if (other > t) {
                    unsigned a = keys[t], b = keys[other];
                    if ((a > b) == ((t & size) == 0)) keys[t] = b, keys[other] = a;
                }
                __syncthreads();
            }
        }
        out[t] = keys[t];
    });
}

KERNEL(stencil_shared) {
    __shared__ float rows[2][258];
    unsigned t = threadIdx.x + 1;
    rows[0][t] = rows[1][t] = reals[t];
    if (t == 1) rows[0][0] = rows[1][0] = rows[0][257] = rows[1][257] = 0;
    timed(cycles, [&] {
        for (int step = 0; step < n; ++step) {
            const float* from = rows[step % 2];
            rows[1 - step % 2][t] = 0.25f * from[t - 1] + 0.5f * from[t] + 0.25f * from[t + 1];
            __syncthreads();
        }
        out[t] = rows[0][t];
    });
}

KERNEL(stencil_global) {
    timed(cycles, [&] {
        for (int y = 1 + threadIdx.x / 128; y < n; y += blockDim.x / 128) {
            int at = y * 128 + threadIdx.x % 128;
            ((float*)out)[at] = reals[at - 128] + reals[at - 1] + reals[at + 1] + reals[at + 128] - 4 * reals[at];
        }
    });
}

KERNEL(matrix_vector_rows) {
    timed(cycles, [&] {
        float sum = 0;
        for (int k = 0; k < n; ++k) sum += reals[threadIdx.x * n + k] * reals[65536 + k];
        out[threadIdx.x] = sum;
    });
}

KERNEL(matmul_naive) {
    timed(cycles, [&] {
        for (int at = threadIdx.x; at < n * n; at += blockDim.x) {
            int row = at / n, column = at % n;
            float sum = 0;
            for (int k = 0; k < n; ++k) sum += reals[row * n + k] * reals[4096 + k * n + column];
            out[at] = sum;
        }
    });
}

KERNEL(transpose_unpadded) {
    __shared__ unsigned tile[32][32];
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    timed(cycles, [&] {
        for (int at = 0; at < n; ++at) {
            for (unsigned i = 0; i < 32; i += 8) tile[y + i][x] = words[at * 1024 + (y + i) * 32 + x];
            __syncthreads();
            for (unsigned i = 0; i < 32; i += 8) out[at * 1024 + (y + i) * 32 + x] = tile[x][y + i];
            __syncthreads();
        }
    });
}

KERNEL(bodies) {
    __shared__ float4 places[128];
    float4 own = places[threadIdx.x] = ((float4*)reals)[threadIdx.x];
    timed(cycles, [&] {
        float3 pull = {};
        for (int i = 0; i < n; ++i) {
            float x = places[i].x - own.x, y = places[i].y - own.y, z = places[i].z - own.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), scale = places[i].w * inverse * inverse * inverse;
            pull.x += x * scale, pull.y += y * scale, pull.z += z * scale;
        }
        out[threadIdx.x] = pull.x + pull.y + pull.z;
    });
}

KERNEL(mandelbrot) {
    timed(cycles, [&] {
        float real = reals[threadIdx.x] - 1.6f, imaginary = reals[threadIdx.x + 1024] - 0.5f, x = 0, y = 0;
        int count = 0;
        for (; count < n && x * x + y * y < 4; ++count) {
            float next = x * x - y * y + real;
            y = 2 * x * y + imaginary, x = next;
        }
        out[threadIdx.x] = count;
    });
}

KERNEL(collatz) {
    timed(cycles, [&] {
        unsigned steps = 0;
        for (unsigned x = words[threadIdx.x] % n + 1; x != 1; ++steps) x = x % 2 ? 3 * x + 1 : x / 2;
        out[threadIdx.x] = steps;
    });
}

KERNEL(common_divisor) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            unsigned a = words[i], b = words[i + n];
            while (b != 0) {
                unsigned rest = a % b;
                a = b, b = rest;
            }
            out[i] = a;
        }
    });
}

KERNEL(binary_search) {
    __shared__ unsigned sorted[4096];
    for (unsigned i = threadIdx.x; i < 4096; i += blockDim.x) sorted[i] = i << 20;
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            unsigned key = words[i], low = 0, high = 4096;
            while (high - low > 1) {
                unsigned middle = (low + high) / 2;
                if (sorted[middle] <= key) low = middle; else high = middle;
            }
            out[i] = low;
        }
    });
}

KERNEL(softmax_rows) {
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        for (int row = threadIdx.x / 32; row < n; row += blockDim.x / 32) {
            float x[4], most = 0, sum = 0;
            for (int i = 0; i < 4; ++i) most = fmaxf(most, x[i] = reals[row * 128 + i * 32 + lane]);
            for (int step = 16; step > 0; step /= 2) most = fmaxf(most, __shfl_xor_sync(ALL, most, step));
            for (int i = 0; i < 4; ++i) sum += x[i] = expf(x[i] - most);
            for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(ALL, sum, step);
            for (int i = 0; i < 4; ++i) ((float*)out)[row * 128 + i * 32 + lane] = x[i] / sum;
        }
    });
}

KERNEL(option_prices) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            float price = reals[i], strike = reals[i + n], years = reals[i + 2 * n], spread = 0.3f * sqrtf(years);
            float d = (logf(price / strike) + 0.065f * years) / spread;
            ((float*)out)[i] = price * tanhf(d) - strike * expf(-0.02f * years) * tanhf(d - spread);
        }
    });
}

KERNEL(newton_double) {
    timed(cycles, [&] {
        double target = reals[threadIdx.x], x = 1;
        for (int i = 0; i < n; ++i) x -= (x * x * x - target) / (3 * x * x);
        ((double*)out)[threadIdx.x] = x;
    });
}

KERNEL(hash_wide) {
    timed(cycles, [&] {
        unsigned long long z = words[threadIdx.x];
        for (int i = 0; i < n; ++i) {
            z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9 + i;
            z = (z ^ z >> 27) * 0x94d049bb133111eb;
        }
        out[threadIdx.x] = z >> 32;
    });
}

KERNEL(checksum_table) {
    __shared__ unsigned table[256];
    for (unsigned i = threadIdx.x; i < 256; i += blockDim.x) table[i] = words[i];
    timed(cycles, [&] {
        unsigned sum = ALL;
        for (int i = 0; i < n; ++i) sum = table[(sum ^ ((unsigned char*)words)[i * blockDim.x + threadIdx.x]) & 255] ^ sum >> 8;
        out[threadIdx.x] = sum;
    });
}

KERNEL(histogram_global) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&out[words[i] % 1024], 1);
    });
}

KERNEL(compact_by_ballot) {
    __shared__ unsigned count;
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        if (threadIdx.x == 0) count = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            unsigned word = words[i], kept = __ballot_sync(ALL, word % 3 == 0), first = 0;
            if (lane == 0) first = atomicAdd(&count, __popc(kept));
            first = __shfl_sync(ALL, first, 0);
            if (word % 3 == 0) out[first + __popc(kept & ((1u << lane) - 1))] = word;
        }
    });
}

KERNEL(sparse_rows) {
    timed(cycles, [&] {
        float sum = 0;
        for (int k = 0; k < n; ++k) sum += reals[k * blockDim.x + threadIdx.x] * reals[words[k * blockDim.x + threadIdx.x] % 8192];
        out[threadIdx.x] = sum;
    });
}

KERNEL(insertion_sort_local) {
    timed(cycles, [&] {
        unsigned keys[16];
        for (int i = 0; i < n; ++i) {
            unsigned key = words[i * blockDim.x + threadIdx.x];
            int at = i;
            for (; at > 0 && keys[at - 1] > key; --at) keys[at] = keys[at - 1];
            keys[at] = key;
        }
        out[threadIdx.x] = keys[n / 2];
    });
}

KERNEL(stream_beyond_level_one) {
    timed(cycles, [&] {
        unsigned sum = 0;
        for (int i = threadIdx.x; i < n; i += blockDim.x) sum += words[i];
        out[threadIdx.x] = sum;
    });
}
