// Short steps between barriers.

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

KERNEL(scan_up_and_down) {
    __shared__ unsigned tree[512];
    unsigned t = threadIdx.x;
    timed(cycles, [&] {
        ROLLED(tile, n) {
            tree[2 * t] = words[tile * 512 + 2 * t], tree[2 * t + 1] = words[tile * 512 + 2 * t + 1];
            unsigned step = 1;
            for (unsigned busy = blockDim.x; busy > 0; busy /= 2, step *= 2) {
                __syncthreads();
                if (t < busy) tree[step * (2 * t + 2) - 1] += tree[step * (2 * t + 1) - 1];
            }
            if (t == 0) tree[511] = 0;
            for (unsigned busy = 1; busy <= blockDim.x; busy *= 2) {
                step /= 2;
                __syncthreads();
                if (t < busy) {
                    unsigned low = step * (2 * t + 1) - 1, high = low + step, left = tree[low];
                    tree[low] = tree[high], tree[high] += left;
                }
            }
            __syncthreads();
            out[tile * 512 + 2 * t] = tree[2 * t], out[tile * 512 + 2 * t + 1] = tree[2 * t + 1];
        }
    });
}

KERNEL(pass_the_parcel) {
    __shared__ unsigned slots[2][1024];
    unsigned t = threadIdx.x, x = words[t];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) {
            slots[i % 2][t] = x;
            __syncthreads();
            x = slots[i % 2][(t + 33) % 512] * 3 + 1;
        }
        out[t] = x;
    });
}

KERNEL(shortest_paths) {
    __shared__ unsigned lengths[32][32];
    unsigned x = threadIdx.x % 32, y = threadIdx.x / 32;
    timed(cycles, [&] {
        lengths[y][x] = words[threadIdx.x] % 100;
        __syncthreads();
        for (int k = 0; k < n; ++k) {
            unsigned through = lengths[y][k] + lengths[k][x];
            if (through < lengths[y][x]) lengths[y][x] = through;
            __syncthreads();
        }
        out[threadIdx.x] = lengths[y][x];
    });
}

KERNEL(relax_until_still) {
    __shared__ unsigned labels[258];
    unsigned t = threadIdx.x + 1;
    timed(cycles, [&] {
        unsigned label = labels[t] = words[t] % n, before;
        if (t == 1) labels[0] = labels[257] = n;
        __syncthreads();
        do {
            before = label, label = min(label, min(labels[t - 1], labels[t + 1]) + 1);
            __syncthreads();
            labels[t] = label;
        } while (__syncthreads_or(label != before));
        out[t] = label;
    });
}
