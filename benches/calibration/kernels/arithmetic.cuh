// Bound by arithmetic.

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

KERNEL(four_chains) {
    float x[4], gain = reals[threadIdx.x];
    UNROLLED(j, 4) x[j] = reals[threadIdx.x + 1024 * j];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 64) x[i % 4] = fmaf(x[i % 4], gain, 0.001f);
        ((float*)out)[threadIdx.x] = x[0] + x[1] + x[2] + x[3];
    });
}

KERNEL(congruential_wide) {
    unsigned long long x = words[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 16) x = (x ^ x >> 33) * 6364136223846793005 + 1442695040888963407;
        out[threadIdx.x] = x >> 32;
    });
}

KERNEL(continued_fraction) {
    float x = reals[threadIdx.x], y = reals[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) x = y / (x + i);
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(sigmoid_layer) {
    timed(cycles, [&] { EACH(i, n) ((float*)out)[i] = 1 / (1 + expf(-reals[i])); });
}

KERNEL(sine_and_exponential) {
    float x = reals[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 8) x = __sinf(x) + __expf(-x);
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(horner_double) {
    __shared__ double terms[32];
    EACH(i, 32) terms[i] = reals[i];
    timed(cycles, [&] {
        EACH(i, n) {
            double x = reals[i], y = 0;
            UNROLLED(k, 24) y = y * x + terms[k];
            ((double*)out)[i] = y;
        }
    });
}

KERNEL(logarithm_double) {
    timed(cycles, [&] {
        double sum = 0;
        EACH(i, n) sum += log(double(reals[i])) / (i + 1);
        ((double*)out)[threadIdx.x] = sum;
    });
}

KERNEL(hamming_nearest) {
    timed(cycles, [&] {
        uint4 own = ((uint4*)words)[threadIdx.x + 4096];
        int least = 128;
        for (int i = 0; i < n; ++i) {
            uint4 other = ((uint4*)words)[i];
            least = min(least, __popc(own.x ^ other.x) + __popc(own.y ^ other.y) + __popc(own.z ^ other.z) + __popc(own.w ^ other.w));
        }
        out[threadIdx.x] = least;
    });
}

KERNEL(mixed_chains) {
    float x = reals[threadIdx.x];
    unsigned k = words[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 32) x = x * 0.999f + 0.5f, k = (k ^ k >> 7) + round;
        out[threadIdx.x] = k + int(x);
    });
}

KERNEL(quarter_rounds) {
    unsigned a = words[threadIdx.x], b = words[threadIdx.x + 1024], c = 3, d = 4;
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 4) {
            a += b, d ^= a, d = d << 16 | d >> 16, c += d, b ^= c, b = b << 12 | b >> 20;
            a += b, d ^= a, d = d << 8 | d >> 24, c += d, b ^= c, b = b << 7 | b >> 25;
        }
        out[threadIdx.x] = a ^ b ^ c ^ d;
    });
}

KERNEL(modular_product_wide) {
    unsigned long long x = words[threadIdx.x], factor = words[threadIdx.x + 1024];
    timed(cycles, [&] {
        ROLLED(round, 24) x = (x * factor + round) % n;
        out[threadIdx.x] = x;
    });
}

KERNEL(unravel_index) {
    timed(cycles, [&] {
        EACH(i, 8192) {
            int x = i % n, y = i / n % (n + 3), z = i / n / (n + 3);
            out[i] = x * 3 + y * 5 + z;
        }
    });
}

KERNEL(normalise_vectors) {
    timed(cycles, [&] {
        EACH(i, n) {
            float x = reals[i], y = reals[i + n], z = reals[i + 2 * n], length = sqrtf(x * x + y * y + z * z);
            ((float*)out)[i] = x / length, ((float*)out)[i + n] = y / length, ((float*)out)[i + 2 * n] = z / length;
        }
    });
}

KERNEL(gaussian_pairs) {
    timed(cycles, [&] {
        EACH(i, n) {
            float radius = sqrtf(-2 * logf(reals[i] * 0.6f)), angle = 6.2831853f * reals[i + n];
            ((float2*)out)[i] = {radius * cosf(angle), radius * sinf(angle)};
        }
    });
}

KERNEL(logarithm_chain) {
    float x = reals[threadIdx.x];
    timed(cycles, [&] {
        ROLLED(round, n) UNROLLED(i, 16) x = __log2f(x + 2);
        ((float*)out)[threadIdx.x] = x;
    });
}

KERNEL(orbit_double) {
    timed(cycles, [&] {
        double x = reals[threadIdx.x], y = 0.1, u = 0, v = 1;
        for (int step = 0; step < n; ++step) {
            double square = x * x + y * y, pull = 0.01 / (square * sqrt(square));
            u -= pull * x, v -= pull * y, x += 0.01 * u, y += 0.01 * v;
        }
        ((double*)out)[threadIdx.x] = x + y;
    });
}

KERNEL(compensated_sum) {
    timed(cycles, [&] {
        double sum = 0, lost = 0;
        EACH(i, n) {
            double term = reals[i] - lost, next = sum + term;
            lost = next - sum - term, sum = next;
        }
        ((double*)out)[threadIdx.x] = sum;
    });
}
