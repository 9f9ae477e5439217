// Tiles and tables in shared memory.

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

KERNEL(checksum_table) {
    __shared__ unsigned table[256];
    for (unsigned i = threadIdx.x; i < 256; i += blockDim.x) table[i] = words[i];
    timed(cycles, [&] {
        unsigned sum = ALL;
        for (int i = 0; i < n; ++i) sum = table[(sum ^ ((unsigned char*)words)[i * blockDim.x + threadIdx.x]) & 255] ^ sum >> 8;
        out[threadIdx.x] = sum;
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

KERNEL(banks_four_way) {
    __shared__ unsigned table[2048];
    EACH(i, 2048) table[i] = words[i];
    unsigned sum = 0, *column = table + threadIdx.x % 32 * 4;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) sum ^= column[round + 128 * i] * (i + 3);
        out[threadIdx.x] = sum;
    });
}

KERNEL(blur_five_by_five) {
    __shared__ float tile[20][36];
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    timed(cycles, [&] {
        ROLLED(at, n) {
            EACH(i, 720) tile[i / 36][i % 36] = reals[i / 36 * 512 + at * 32 + i % 36];
            __syncthreads();
            float sum = 0;
            UNROLLED(i, 25) sum += tile[y + i / 5][x + i % 5] * (1 + i % 3);
            ((float*)out)[y * 512 + at * 32 + x] = sum / 49;
            __syncthreads();
        }
    });
}

KERNEL(stores_eight_way) {
    __shared__ unsigned table[4096];
    unsigned t = threadIdx.x, x = words[t];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) table[t % 32 * 8 + t / 32 + 256 * ((i + round) % 16)] = x + i;
        __syncthreads();
        out[t] = table[t];
    });
}

KERNEL(substitute_bytes) {
    __shared__ unsigned boxes[4][256];
    EACH(i, 1024) boxes[i / 256][i % 256] = words[i];
    unsigned x = words[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 4)
            x = boxes[0][x & 255] ^ boxes[1][x >> 8 & 255] ^ boxes[2][x >> 16 & 255] ^ boxes[3][x >> 24] ^ threadIdx.x;
        out[threadIdx.x] = x;
    });
}

KERNEL(matmul_wide_tiles) {
    __shared__ float a[32][32], b[32][32];
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    timed(cycles, [&] {
        float sum = 0;
        ROLLED(tile, n) {
            a[y][x] = reals[y * 256 + tile * 32 + x], b[y][x] = reals[8192 + (tile * 32 + y) * 32 + x];
            __syncthreads();
            for (int k = 0; k < 32; ++k) sum += a[y][k] * b[k][x];
            __syncthreads();
        }
        ((float*)out)[threadIdx.x] = sum;
    });
}
