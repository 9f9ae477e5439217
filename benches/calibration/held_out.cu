// Small kernels that no rule or parameter of the model was chosen for.
#include <cuda_fp16.h>

#include "timer.cuh"

KERNEL(two_integer_chains) {
    unsigned x = words[threadIdx.x], y = words[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 24) x = x * y + round, y = max(y ^ x, x >> 3);
        out[threadIdx.x] = x + y;
    });
}

KERNEL(complex_powers) {
    float x = reals[threadIdx.x], y = 0, c = reals[threadIdx.x + 1024] * 0.6f, s = 0.4f;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 16) {
            float next = x * c - y * s;
            y = x * s + y * c, x = next;
        }
        ((float2*)out)[threadIdx.x] = {x, y};
    });
}

KERNEL(counter_generator) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned low = i, high = 0, key = n;
            UNROLLED(round, 10) {
                unsigned next = __umulhi(low, 0xd256d193) ^ high ^ key;
                high = low * 0xd256d193, low = next, key += 0x9e3779b9;
            }
            ((uint2*)out)[i] = {low, high};
        }
    });
}

KERNEL(signed_quotients) {
    int x = words[threadIdx.x], y = words[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 4) x = y / (x & 1023 | 2) + i;
        out[threadIdx.x] = x;
    });
}

KERNEL(running_checksum) {
    timed(cycles, [&] {
        unsigned a = 1, b = 0;
        for (int i = 0; i < n; ++i) a = (a + (words[i * blockDim.x + threadIdx.x] & 255)) % 65521, b = (b + a) % 65521;
        out[threadIdx.x] = b << 16 | a;
    });
}

KERNEL(running_variance) {
    timed(cycles, [&] {
        float mean = 0, squares = 0;
        for (int i = 0; i < n; ++i) {
            float x = reals[i * blockDim.x + threadIdx.x], change = x - mean;
            mean += change / (i + 1), squares += change * (x - mean);
        }
        ((float*)out)[threadIdx.x] = squares;
    });
}

KERNEL(smooth_activation) {
    timed(cycles, [&] {
        EACH(i, n) {
            float x = reals[i] * 2 - 2;
            ((float*)out)[i] = 0.5f * x * (1 + erff(x * 0.70710678f));
        }
    });
}

KERNEL(gamma_curve) {
    timed(cycles, [&] { EACH(i, n) ((float*)out)[i] = powf(reals[i], 2.2f); });
}

KERNEL(root_chain) {
    float x = reals[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) x = sqrtf(x + 3);
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(logistic_double) {
    double x = reals[threadIdx.x] * 0.5, rate = 3 + reals[threadIdx.x + 1024] * 0.5;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 16) x = rate * x * (1 - x);
        ((double*)out)[threadIdx.x] = x;
    });
}

KERNEL(tridiagonal_double) {
    timed(cycles, [&] {
        double upper = 0, right = 0;
        for (int i = 0; i < n; ++i) {
            double pivot = 4 + reals[i * blockDim.x + threadIdx.x] - upper;
            upper = 1 / pivot, right = (i + 1 - right) * upper;
            ((double*)out)[i * blockDim.x + threadIdx.x] = right;
        }
    });
}

KERNEL(half_leaky_units) {
    timed(cycles, [&] {
        EACH(i, n) {
            __half2 x = __hfma2(((__half2*)words)[i], __float2half2_rn(0.7f), ((__half2*)words)[n + i % 64]);
            ((__half2*)out)[i] = __hmax2(x, __hmul2(x, __float2half2_rn(0.1f)));
        }
    });
}

KERNEL(smooth_by_shuffles) {
    float x = reals[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) x = 0.5f * x + 0.25f * (__shfl_up_sync(ALL, x, 1) + __shfl_down_sync(ALL, x, 1));
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(block_scan_by_warps) {
    __shared__ unsigned totals[32];
    unsigned t = threadIdx.x, lane = t % 32;
    auto scan = [&](unsigned x) {
        for (int step = 1; step < 32; step *= 2) {
            unsigned below = __shfl_up_sync(ALL, x, step);
            x += lane >= step ? below : 0;
        }
        return x;
    };
    timed(cycles, [&] {
        ROLLED(tile, n) {
            unsigned sum = scan(words[tile * 1024 + t]);
            if (lane == 31) totals[t / 32] = sum;
            __syncthreads();
            if (t < 32) totals[t] = scan(totals[t]);
            __syncthreads();
            out[tile * 1024 + t] = sum + (t >= 32 ? totals[t / 32 - 1] : 0);
            __syncthreads();
        }
    });
}

KERNEL(banks_two_way_update) {
    __shared__ float table[4096];
    EACH(i, 4096) table[i] = reals[i];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) table[2 * threadIdx.x + round % 2 + 512 * i] *= 1.01f;
        out[threadIdx.x] = table[2 * threadIdx.x];
    });
}

KERNEL(rank_sort) {
    __shared__ unsigned keys[256];
    timed(cycles, [&] {
        unsigned key = keys[threadIdx.x] = words[threadIdx.x], rank = 0;
        __syncthreads();
        for (int i = 0; i < n; ++i) rank += keys[i] < key;
        out[rank] = key;
    });
}

KERNEL(reverse_bits_shared) {
    __shared__ unsigned tile[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        ROLLED(at, n) {
            tile[__brev(t) >> 23] = words[at * 512 + t];
            __syncthreads();
            out[at * 512 + t] = tile[t];
            __syncthreads();
        }
    });
}

KERNEL(copy_every_other) {
    timed(cycles, [&] {
        ROLLED(pass, 2) {
            const unsigned* from = pass % 2 ? out : words;
            unsigned* to = pass % 2 ? words : out;
#pragma unroll 4
            for (unsigned i = threadIdx.x; i < 16384; i += 256) {
                unsigned at = i * n % 16384 + i * n / 16384;
                to[at] = from[at] + 1;
            }
            __syncthreads();
        }
    });
}

KERNEL(rotate_points) {
    timed(cycles, [&] {
        EACH(i, n) {
            float3 p = ((float3*)reals)[i];
            ((float3*)out)[i] = {0.8f * p.x - 0.6f * p.y, 0.6f * p.x + 0.8f * p.y, p.z + 1};
        }
    });
}

KERNEL(pool_two_by_two) {
    timed(cycles, [&] {
        EACH(i, n) {
            const float* corner = reals + i / 64 * 256 + i % 64 * 2;
            ((float*)out)[i] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[128], corner[129]));
        }
    });
}

KERNEL(chase_each_lane) {
    unsigned at = threadIdx.x;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) at = (words[at] + threadIdx.x) % 4096;
        out[threadIdx.x] = at;
    });
}

KERNEL(set_bits_shared) {
    __shared__ unsigned bits[1024];
    timed(cycles, [&] {
        EACH(i, 1024) bits[i] = 0;
        __syncthreads();
        EACH(i, n) {
            unsigned key = words[i];
            UNROLLED(probe, 3) key *= 0x9e3779b1, atomicOr(&bits[key >> 22], 1 << key % 32);
        }
        __syncthreads();
        EACH(i, 1024) out[i] = bits[i];
    });
}

KERNEL(accumulate_columns) {
    timed(cycles, [&] { EACH(i, n) atomicAdd((float*)out + i % 256, reals[i]); });
}

KERNEL(knapsack) {
    __shared__ unsigned best[2][128];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        best[0][t] = 0;
        __syncthreads();
        for (int item = 0; item < n; ++item) {
            unsigned weight = words[item] % 32, value = best[item % 2][t];
            if (t >= weight) value = max(value, best[item % 2][t - weight] + (words[item] >> 24));
            best[1 - item % 2][t] = value;
            __syncthreads();
        }
        out[t] = best[0][t];
    });
}

KERNEL(warps_take_sides) {
    float x = reals[threadIdx.x];
    unsigned k = words[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) {
            if ((threadIdx.x / 32 + round) % 2) UNROLLED(i, 32) x = x * x - 0.7f;
            else UNROLLED(i, 16) k = k * k + round;
            __syncthreads();
        }
        out[threadIdx.x] = k + int(x);
    });
}

KERNEL(rejection_sampling) {
    timed(cycles, [&] {
        unsigned state = words[threadIdx.x];
        float sum = 0;
        ROLLED(sample, n) {
            float x, y;
            do {
                state = state * 1664525 + 1013904223, x = (state >> 8) / 16777216.0f;
                state = state * 1664525 + 1013904223, y = (state >> 8) / 16777216.0f;
            } while (y > x * x);
            sum += x;
        }
        ((float*)out)[threadIdx.x] = sum;
    });
}

KERNEL(merge_runs) {
    __shared__ unsigned runs[4096];
    EACH(i, 4096) runs[i] = words[i];
    timed(cycles, [&] {
        unsigned left = threadIdx.x * 17, right = left + 1500;
        for (int i = 0; i < n; ++i) out[i * blockDim.x + threadIdx.x] = runs[left] < runs[right] ? runs[left++] : runs[right++];
    });
}

KERNEL(tensor_from_shared) {
    __shared__ __align__(16) unsigned tiles[4096];
    EACH(i, 4096) tiles[i] = words[i] & 0x33ff33ff;
    unsigned row = __cvta_generic_to_shared(tiles) + threadIdx.x % 32 * 16, b = tiles[threadIdx.x];
    timed(cycles, [&] {
        float c[2][4] = {};
        ROLLED(round, n) UNROLLED(i, 4) {
            unsigned a[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(row + 512 * i + 2048 * (round % 8)));
            UNROLLED(j, 2)
                asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%8}, {%0,%1,%2,%3};"
                    : "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b + j));
        }
        UNROLLED(j, 2) ((float4*)out)[threadIdx.x + 256 * j] = {c[j][0], c[j][1], c[j][2], c[j][3]};
    });
}
