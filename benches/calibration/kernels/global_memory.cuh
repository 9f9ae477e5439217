// Patterns of access to global memory.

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

KERNEL(sparse_rows) {
    timed(cycles, [&] {
        float sum = 0;
        for (int k = 0; k < n; ++k) sum += reals[k * blockDim.x + threadIdx.x] * reals[words[k * blockDim.x + threadIdx.x] % 8192];
        out[threadIdx.x] = sum;
    });
}

KERNEL(stream_beyond_level_one) {
    timed(cycles, [&] {
        unsigned sum = 0;
        for (int i = threadIdx.x; i < n; i += blockDim.x) sum += words[i];
        out[threadIdx.x] = sum;
    });
}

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

KERNEL(copy_every_fourth) {
    timed(cycles, [&] {
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < 8192; i += 256) {
            unsigned at = i * n % 8192 + i * n / 8192;
            out[at] = words[at] + 1;
        }
    });
}

KERNEL(interleave_channels) {
    timed(cycles, [&] {
        EACH(i, n) UNROLLED(channel, 3) out[3 * i + channel] = words[channel * n + i];
    });
}

KERNEL(chase_level_two) {
    unsigned at = 0;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) at = (__ldcg(words + at) + i + round) % 262144;
        out[threadIdx.x] = at;
    });
}

KERNEL(scatter_words) {
    timed(cycles, [&] { EACH(i, n) out[words[i] % 16384] = i; });
}

KERNEL(column_sums) {
    timed(cycles, [&] {
        float sum = 0;
        for (int row = 0; row < n; ++row) sum += reals[row * 128 + threadIdx.x];
        ((float*)out)[threadIdx.x] = sum;
    });
}

KERNEL(upper_case) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned char letter = ((unsigned char*)words)[i];
            ((unsigned char*)out)[i] = letter >= 'a' && letter <= 'z' ? letter - 32 : letter;
        }
    });
}

KERNEL(scale_brain_floats) {
    timed(cycles, [&] {
        EACH(i, n) {
            float x = __bfloat162float(((__nv_bfloat16*)words)[i]);
            ((__nv_bfloat16*)out)[i] = __float2bfloat16(fmaxf(x * 0.5f + 1, 0));
        }
    });
}

KERNEL(copy_misaligned) {
    timed(cycles, [&] {
        ROLLED(pass, 2) {
#pragma unroll 4
            for (unsigned i = threadIdx.x; i < 8192; i += 512) out[i + n + pass] = words[i + 2 * n] + pass;
            __syncthreads();
        }
    });
}

KERNEL(gather_rows) {
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        for (int row = threadIdx.x / 32; row < n; row += blockDim.x / 32)
            ((float2*)out)[row * 32 + lane] = ((float2*)reals)[words[row] % 512 * 32 + lane];
    });
}

KERNEL(chunk_per_thread) {
    timed(cycles, [&] {
        unsigned sum = 0;
        for (int i = 0; i < n; ++i) out[threadIdx.x * n + i] = sum += words[threadIdx.x * n + i];
    });
}

KERNEL(transpose_by_rows) {
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    timed(cycles, [&] {
        ROLLED(index, n) {
            unsigned top = index / 4 * 32, left = index % 4 * 32;
            for (unsigned i = 0; i < 32; i += 8) out[(top + y + i) * 128 + left + x] = words[(left + x) * 128 + top + y + i] + 1;
        }
    });
}
