// Branches and loops that depend on data.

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

KERNEL(walk_tree) {
    timed(cycles, [&] {
        EACH(i, n) {
            unsigned node = 1, key = words[i + 8192];
            while (node < 4096) node = 2 * node + (words[node] < key);
            out[i] = node;
        }
    });
}

KERNEL(digit_sums) {
    timed(cycles, [&] {
        EACH(i, 1024) {
            unsigned sum = 0;
            for (unsigned x = words[i]; x != 0; x /= n) sum += x % n;
            out[i] = sum;
        }
    });
}

KERNEL(divergent_two_way) {
    float x = reals[threadIdx.x], y = reals[threadIdx.x + 1024];
    unsigned choice = words[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) {
            if (choice >> round & 1) UNROLLED(i, 24) x = fmaf(x, y, 0.5f);
            else UNROLLED(i, 12) x = fminf(x * x, y);
        }
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(tiny_machine) {
    timed(cycles, [&] {
        unsigned a = threadIdx.x, b = 1;
        ROLLED(step, n) {
            unsigned word = words[step * blockDim.x + threadIdx.x];
            switch (word % 6) {
                case 0: a += b; break;
                case 1: a = a * word + b; break;
                case 2: b ^= a >> 3; break;
                case 3: b = __popc(a) + word; break;
                case 4: a = min(a, word), b += 7; break;
                default: out[threadIdx.x + 1024] = b;
            }
        }
        out[threadIdx.x] = a + b;
    });
}

KERNEL(trial_division) {
    timed(cycles, [&] {
        unsigned x = words[threadIdx.x] % n | 1, divisor = 3;
        while (divisor * divisor <= x && x % divisor != 0) divisor += 2;
        out[threadIdx.x] = divisor;
    });
}

KERNEL(divergent_eight_way) {
    unsigned x = words[threadIdx.x], factor = words[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, n) {
            unsigned arm = (threadIdx.x + round) % 8;
            UNROLLED(way, 8) if (arm == way) UNROLLED(i, 12) x = (x ^ way + i) * factor;
            __syncwarp();
        }
        out[threadIdx.x] = x;
    });
}

KERNEL(ragged_rows) {
    timed(cycles, [&] {
        EACH(row, n) {
            unsigned first = words[row] % 4096, length = words[row + n] % 24;
            float sum = 0;
            for (unsigned i = first; i < first + length; ++i) sum += reals[i];
            ((float*)out)[row] = sum;
        }
    });
}

KERNEL(rays_and_spheres) {
    __shared__ float4 spheres[32];
    EACH(i, 32) spheres[i] = ((float4*)reals)[i];
    timed(cycles, [&] {
        float x = reals[threadIdx.x + 128] * 0.6f, y = reals[threadIdx.x + 1024] * 0.6f, nearest = 9;
        for (int i = 0; i < n; ++i) {
            float4 s = spheres[i];
            float along = s.x * x + s.y * y + s.z * 0.5f, room = along * along - s.x * s.x - s.y * s.y - s.z * s.z + s.w * 0.2f;
            if (room > 0) nearest = fminf(nearest, along - sqrtf(room));
        }
        ((float*)out)[threadIdx.x] = nearest;
    });
}
