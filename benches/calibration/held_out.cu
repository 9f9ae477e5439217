// Small, ordinary kernels that no rule or parameter of the model was chosen for.
#include <cuda_fp16.h>

#include "timer.cuh"

#define EACH(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)

KERNEL(vector_add) {
    timed(cycles, [&] { EACH(i, n) out[i] = words[i] + words[i + n]; });
}

KERNEL(particles_as_structs) {
    timed(cycles, [&] {
        EACH(i, n) for (int axis = 0; axis < 3; ++axis) reals[6 * i + axis] += 0.01f * reals[6 * i + 3 + axis];
    });
}

KERNEL(transpose_direct) {
    timed(cycles, [&] { EACH(i, n * n) out[i % n * n + i / n] = words[i]; });
}

KERNEL(grey_pixels) {
    timed(cycles, [&] {
        EACH(i, n) {
            uchar4 pixel = ((uchar4*)words)[i];
            ((unsigned char*)out)[i] = 0.3f * pixel.x + 0.59f * pixel.y + 0.11f * pixel.z;
        }
    });
}

KERNEL(convolve) {
    __shared__ float window[272], taps[9];
    if (threadIdx.x < 9) taps[threadIdx.x] = reals[threadIdx.x];
    timed(cycles, [&] {
        for (int tile = 0; tile < n; ++tile) {
            EACH(i, 264) window[i] = reals[tile * 256 + i];
            __syncthreads();
            float sum = 0;
            for (int k = 0; k < 9; ++k) sum += taps[k] * window[threadIdx.x + k];
            ((float*)out)[tile * 256 + threadIdx.x] = sum;
            __syncthreads();
        }
    });
}

KERNEL(matmul_registers) {
    __shared__ float a[32][64], b[32][64];
    EACH(i, 2048) a[i / 64][i % 64] = reals[i], b[i / 64][i % 64] = reals[i + 2048];
    unsigned x = threadIdx.x % 16, y = threadIdx.x / 16;
    timed(cycles, [&] {
        float sums[4][4] = {};
        for (int k = 0; k < n; ++k)
            for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += a[k][y * 4 + i / 4] * b[k][x + 16 * (i % 4)];
        for (int i = 0; i < 16; ++i) ((float*)out)[i * 256 + threadIdx.x] = sums[i / 4][i % 4];
    });
}

KERNEL(warp_scan) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned sum = words[i];
            for (int step = 1; step < 32; step *= 2) {
                unsigned below = __shfl_up_sync(ALL, sum, step);
                if (threadIdx.x % 32 >= step) sum += below;
            }
            out[i] = sum;
        }
    });
}

KERNEL(reduce_strided) {
    __shared__ float partial[1024];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        for (int tile = 0; tile < n; ++tile) {
            partial[t] = reals[tile * 1024 + t];
            __syncthreads();
            for (unsigned step = 1; step < blockDim.x; step *= 2) {
                unsigned at = 2 * step * t;
                if (at < blockDim.x) partial[at] = fmaxf(partial[at], partial[at + step]);
                __syncthreads();
            }
            if (t == 0) out[tile] = partial[0];
        }
    });
}

KERNEL(odd_even_sort) {
    __shared__ unsigned keys[257];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        EACH(i, 257) keys[i] = words[i];
        __syncthreads();
        for (int phase = 0; phase < n; ++phase) {
            unsigned at = 2 * t + phase % 2, a = keys[at], b = keys[at + 1];
            if (a > b) keys[at] = b, keys[at + 1] = a;
            __syncthreads();
        }
        out[t] = keys[t];
    });
}

KERNEL(life) {
    __shared__ unsigned char cells[2][32][32];
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    cells[0][y][x] = words[threadIdx.x] & 1;
    timed(cycles, [&] {
        for (int step = 0; step < n; ++step) {
            int around = 0;
            for (int i = 0; i < 9; ++i) around += cells[step % 2][(y + i / 3 - 1) % 32][(x + i % 3 - 1) % 32];
            cells[1 - step % 2][y][x] = around == 3 || around == 4 && cells[step % 2][y][x];
            __syncthreads();
        }
        out[threadIdx.x] = cells[0][y][x];
    });
}

KERNEL(butterflies) {
    __shared__ float2 points[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        EACH(i, 512) points[i] = ((float2*)reals)[i];
        __syncthreads();
        for (unsigned half = 1; half < n; half *= 2) {
            unsigned k = t & (half - 1), at = 2 * (t - k) + k;
            float sine, cosine;
            __sincosf(-3.14159265f * k / half, &sine, &cosine);
            float2 a = points[at], b = points[at + half], c = {b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
            points[at] = {a.x + c.x, a.y + c.y}, points[at + half] = {a.x - c.x, a.y - c.y};
            __syncthreads();
        }
        out[t] = points[t].x;
    });
}

KERNEL(layer_norm) {
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        for (int row = threadIdx.x / 32; row < n; row += blockDim.x / 32) {
            float4 v = ((float4*)reals)[row * 32 + lane];
            float sum = v.x + v.y + v.z + v.w, squares = v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
            for (int step = 16; step > 0; step /= 2)
                sum += __shfl_xor_sync(ALL, sum, step), squares += __shfl_xor_sync(ALL, squares, step);
            float mean = sum / 128, scale = rsqrtf(squares / 128 - mean * mean);
            ((float4*)out)[row * 32 + lane] = {(v.x - mean) * scale, (v.y - mean) * scale, (v.z - mean) * scale, (v.w - mean) * scale};
        }
    });
}

KERNEL(nearest_centre) {
    __shared__ float centres[32][2];
    EACH(i, 64) centres[i / 2][i % 2] = reals[i];
    timed(cycles, [&] {
        EACH(i, 1024) {
            float x = reals[2 * i], y = reals[2 * i + 1], least = 9;
            int best = 0;
            for (int c = 0; c < n; ++c) {
                float distance = fabsf(x - centres[c][0]) + fabsf(y - centres[c][1]);
                if (distance < least) least = distance, best = c;
            }
            out[i] = best;
        }
    });
}

KERNEL(monte_carlo) {
    timed(cycles, [&] {
        unsigned state = words[threadIdx.x], hits = 0;
        for (int i = 0; i < n; ++i) {
            state ^= state << 13, state ^= state >> 17, state ^= state << 5;
            float x = (state & 0xffff) / 65536.0f, y = (state >> 16) / 65536.0f;
            hits += x * x + y * y < 1;
        }
        out[threadIdx.x] = hits;
    });
}

KERNEL(modular_power) {
    timed(cycles, [&] {
        unsigned base = words[threadIdx.x] % n, result = 1;
        for (unsigned power = words[threadIdx.x + 1024]; power != 0; power /= 2) {
            if (power % 2) result = result * base % n;
            base = base * base % n;
        }
        out[threadIdx.x] = result;
    });
}

KERNEL(tiny_cipher) {
    timed(cycles, [&] {
        unsigned a = words[threadIdx.x], b = words[threadIdx.x + 1024], key = words[0], sum = 0;
        for (int round = 0; round < n; ++round) {
            sum += 0x9e3779b9;
            a += ((b << 4) + key) ^ (b + sum) ^ ((b >> 5) + n);
            b += ((a << 4) + n) ^ (a + sum) ^ ((a >> 5) + key);
        }
        out[threadIdx.x] = a ^ b;
    });
}

KERNEL(integrate_double) {
    timed(cycles, [&] {
        double sum = 0;
        EACH(i, n) sum += exp(-1e-3 * i) * sqrt(i + 0.5);
        ((double*)out)[threadIdx.x] = sum;
    });
}

KERNEL(pendulum) {
    timed(cycles, [&] {
        float angle = reals[threadIdx.x], speed = 0;
        for (int step = 0; step < n; ++step) speed -= 0.01f * sinf(angle), angle += 0.01f * speed;
        ((float*)out)[threadIdx.x] = angle;
    });
}

KERNEL(half_polynomial) {
    timed(cycles, [&] {
        EACH(i, n) {
            __half2 x = __float22half2_rn(((float2*)reals)[i]), y = x;
            for (int k = 0; k < 12; ++k) y = __hfma2(y, x, __float2half2_rn(k));
            ((__half2*)out)[i] = y;
        }
    });
}

KERNEL(weighted_bins) {
    __shared__ unsigned bins[64];
    timed(cycles, [&] {
        EACH(i, 64) bins[i] = 0;
        __syncthreads();
        EACH(i, n) atomicAdd(&bins[words[i] % 64], words[i] >> 24);
        __syncthreads();
        EACH(i, 64) atomicAdd(&out[i], bins[i]);
    });
}

KERNEL(walk_tree) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned node = 1, key = words[i + 8192];
            while (node < 4096) node = 2 * node + (words[node] < key);
            out[i] = node;
        }
    });
}

KERNEL(edit_distance) {
    __shared__ int diagonals[3][129];
    unsigned t = threadIdx.x + 1;
    EACH(i, 3 * 129) diagonals[i / 129][i % 129] = i;
    timed(cycles, [&] {
        for (int d = 2; d < n; ++d) {
            const int *last = diagonals[(d - 1) % 3], *before = diagonals[(d - 2) % 3];
            int differs = (words[t] ^ words[d + 128 - t]) % 4 != 0;
            diagonals[d % 3][t] = min(min(last[t], last[t - 1]) + 1, before[t - 1] + differs);
            __syncthreads();
        }
        out[t] = diagonals[0][t];
    });
}
