// Shuffles, votes and tensor cores.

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

KERNEL(half_dot) {
    timed(cycles, [&] {
        __half2 sum = {};
        EACH(i, n) sum = __hfma2(((__half2*)words)[i], ((__half2*)words)[i + n], sum);
        float total = __low2float(sum) + __high2float(sum);
        for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(ALL, total, step);
        ((float*)out)[threadIdx.x] = total;
    });
}

KERNEL(warp_sort) {
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned key = words[i];
            for (int size = 2; size <= 32; size *= 2)
                for (int step = size / 2; step > 0; step /= 2) {
                    unsigned other = __shfl_xor_sync(ALL, key, step);
                    key = !(lane & size) == !(lane & step) ? min(key, other) : max(key, other);
                }
            out[i] = key;
        }
    });
}

KERNEL(matmul_fragments) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half a[64][72], b[64][72];
    EACH(i, 4096) a[i / 64][i % 64] = reals[i], b[i / 64][i % 64] = reals[i + 4096];
    unsigned top = threadIdx.x / 32 % 4 * 16, left = threadIdx.x / 128 * 16;
    timed(cycles, [&] {
        fragment<accumulator, 16, 16, 16, float> sum;
        fill_fragment(sum, 0);
        ROLLED(round, n) UNROLLED(k, 4) {
            fragment<matrix_a, 16, 16, 16, __half, row_major> rows;
            fragment<matrix_b, 16, 16, 16, __half, row_major> columns;
            load_matrix_sync(rows, &a[top][16 * k], 72);
            load_matrix_sync(columns, &b[16 * k][(left + 16 * round) % 64], 72);
            mma_sync(sum, rows, columns, sum);
        }
        store_matrix_sync((float*)out + top * 64 + left, sum, 64, mem_row_major);
    });
}

KERNEL(warp_argmax) {
    timed(cycles, [&] {
        EACH(i, n) {
            float best = reals[i];
            int at = i;
            for (int step = 16; step > 0; step /= 2) {
                float other = __shfl_down_sync(ALL, best, step);
                int place = __shfl_down_sync(ALL, at, step);
                if (other > best) best = other, at = place;
            }
            if (threadIdx.x % 32 == 0) out[i / 32] = at;
        }
    });
}

KERNEL(rank_by_votes) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned key = words[i], peers = ALL;
            UNROLLED(bit, 6) {
                unsigned set = __ballot_sync(ALL, key >> bit & 1);
                peers &= key >> bit & 1 ? set : ~set;
            }
            out[i] = __popc(peers << (31 - threadIdx.x % 32));
        }
    });
}

KERNEL(reduce_unrolled_tail) {
    __shared__ float partial[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        ROLLED(tile, n) {
            partial[t] = reals[tile * 1024 + t] + reals[tile * 1024 + 512 + t];
            __syncthreads();
            for (unsigned step = 256; step >= 32; step /= 2) {
                if (t < step) partial[t] += partial[t + step];
                __syncthreads();
            }
            if (t < 32) {
                float sum = partial[t];
                for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL, sum, step);
                if (t == 0) ((float*)out)[tile] = sum;
            }
            __syncthreads();
        }
    });
}

KERNEL(tensor_four_tiles) {
    unsigned a = words[threadIdx.x] & 0x33ff33ff, b = words[threadIdx.x + 1024] & 0x33ff33ff;
    float c[4][4];
    UNROLLED(i, 16) c[i / 4][i % 4] = reals[threadIdx.x + 256 * i];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8)
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%4,%5}, {%5,%4}, {%0,%1,%2,%3};"
                : "+f"(c[i % 4][0]), "+f"(c[i % 4][1]), "+f"(c[i % 4][2]), "+f"(c[i % 4][3]) : "r"(a), "r"(b));
        UNROLLED(i, 4) ((float*)out)[threadIdx.x + 256 * i] = c[i][0] + c[i][1] + c[i][2] + c[i][3];
    });
}
