// Each kernel repeats one thing, 16 times in each of 16 rounds. With one warp that gives its latency,
// and with 32 its rate. `n` is a stride or a mask that the compiler cannot know.
#include <cuda_fp16.h>

#include "timer.cuh"

__shared__ __align__(16) unsigned table[8192];
__constant__ unsigned constants[1024];

#define REPEAT(name, type, step)                                   \
    KERNEL(name) {                                                 \
        unsigned t = threadIdx.x, w = words[t] | 1;                \
        type x = type(reals[t] * 3), y = type(reals[t + 1024]);    \
        for (unsigned i = t; i < 8192; i += blockDim.x) table[i] = words[i]; \
        timed(cycles, [&] {                                        \
            _Pragma("unroll 1") for (int round = 0; round < 16; ++round) { \
                _Pragma("unroll") for (int i = 0; i < 16; ++i) { step; }   \
            }                                                      \
            ((type*)out)[t] = x;                                   \
        });                                                        \
        out[t + 4096] = table[t] + w;                              \
    }

typedef unsigned long long wide;

REPEAT(single, float, x = fmaf(x, y, y))
REPEAT(single_max, float, x = fmaxf(x, y) * y)
REPEAT(single_select, float, x = x > y ? x - y : x + 1)
REPEAT(half_fma, __half, x = __hfma(x, y, y))
REPEAT(double_fma, double, x = fma(x, y, y))
REPEAT(double_max, double, x = fmax(x, y) * y)
REPEAT(logic, unsigned, x = __funnelshift_l(x, x, 7) ^ w)
REPEAT(add_logic, unsigned, x = (x + w) ^ n)
REPEAT(multiply, unsigned, x = x * w + n)
REPEAT(multiply_logic, unsigned, x = (x * w) ^ n)
REPEAT(multiply_high, unsigned, x = __umulhi(x, w) + w)
REPEAT(multiply_wide, wide, x = wide(unsigned(x)) * w + x)
REPEAT(wide_multiply, wide, x = x * x + w)
REPEAT(wide_add, wide, x = (x + w) ^ y)
REPEAT(wide_shift, wide, x ^= x >> n)
REPEAT(bit_count, unsigned, x = __popc(x) + w)
REPEAT(leading_zeros, unsigned, x = __clz(x) + w)
REPEAT(divide, unsigned, x = w / (x | 1))
REPEAT(divide_invariant, unsigned, x = x / n + w)
REPEAT(remainder_invariant, int, x = x % n + w)
REPEAT(divide_constant, unsigned, x = x / 7 + w)
REPEAT(wide_divide, wide, x = (wide(w) << 31) / (x | 1))
REPEAT(single_divide, float, x = y / x)
REPEAT(single_reciprocal, float, x = 1 / x + y)
REPEAT(single_root, float, x = sqrtf(x) + y)
REPEAT(double_divide, double, x = y / x)
REPEAT(double_root, double, x = sqrt(x) + y)
REPEAT(fast_divide, float, x = __fdividef(y, x))
REPEAT(fast_exponential, float, x = __expf(-x))
REPEAT(fast_logarithm, float, x = __log2f(x) + 2)
REPEAT(fast_sine, float, x = __sinf(x))
REPEAT(fast_root, float, x = rsqrtf(x))
REPEAT(convert_integer, float, x = int(x) ^ n)
REPEAT(convert_unsigned, unsigned, x = __float_as_uint(float(x)))
REPEAT(convert_round, float, x = floorf(x) + y)
REPEAT(convert_double, float, x = float(x * 1.0000001))
REPEAT(convert_half, float, x = __half2float(__float2half(x)) + y)
REPEAT(shuffle, unsigned, x = __shfl_xor_sync(ALL, x, 1) + w)
REPEAT(ballot, unsigned, x = __ballot_sync(ALL, x > w))
REPEAT(warp_sum, unsigned, x = __reduce_add_sync(ALL, x) + w)
REPEAT(warp_match, unsigned, x = __match_any_sync(ALL, (x + t) & n))
REPEAT(tensor, float,
       asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
           : "+f"(x), "+f"(y), "+f"((float&)w), "+f"((float&)n) : "r"(t)))

REPEAT(barrier, unsigned, x = x * w + 1; __syncthreads())
REPEAT(barrier_count, unsigned, x = __syncthreads_count(x > w))
REPEAT(barrier_exchange, unsigned, table[t] = x; __syncthreads(); x = table[t ^ 1] + w; __syncthreads())
REPEAT(warp_exchange, unsigned, table[t] = x; __syncwarp(); x = table[t ^ 1] + w; __syncwarp())
REPEAT(block_fence, unsigned, table[t] = ++x; __threadfence_block())
REPEAT(device_fence, unsigned, out[t + 8192] = ++x; __threadfence())
REPEAT(short_loop, unsigned, _Pragma("unroll 1") for (int j = 0; j < n; ++j) x = x * w + 1)
REPEAT(data_loop, unsigned, x = n; _Pragma("unroll 1") while (x * w != 0) x >>= 1; w += 2 + x)
REPEAT(uneven_loop, unsigned, _Pragma("unroll 1") for (int j = 0; j <= (t & n); ++j) x = x * w + 1)
REPEAT(short_if, unsigned, if (t & n) table[t] += table[t + 1024 + i]; __syncwarp())
REPEAT(long_if, unsigned, if ((t + i) & n) for (int j = 0; j < 12; ++j) x = x * x + w)
REPEAT(long_else, unsigned,
       if ((t + i) & n) for (int j = 0; j < 12; ++j) x = x * x + w; else for (int j = 0; j < 12; ++j) x = x * w + t)

REPEAT(shared_chase, unsigned, x = table[(x & 224) + (t & 31) * n])
REPEAT(shared_load, unsigned, x += table[(t & 31) * n + round + 32 * i])
REPEAT(shared_load_2, unsigned, uint2 v = ((uint2*)table)[(t & 31) * n + round + 32 * i]; x += v.x ^ v.y)
REPEAT(shared_load_4, unsigned, uint4 v = ((uint4*)table)[(t & 31) * n + round + 32 * i]; x += v.x ^ v.y ^ v.z ^ v.w)
REPEAT(shared_store, unsigned, table[(t & 31) * n + round + 32 * i] = w)
REPEAT(shared_count, unsigned, atomicAdd(&table[(t & n) + 32 * i], 1))
REPEAT(shared_add, unsigned, atomicAdd(&table[(t & n) + 32 * i], w))
REPEAT(shared_add_chain, unsigned, x = atomicAdd(&table[t & n], x))
REPEAT(shared_add_single, float, atomicAdd((float*)&table[t & n], y))
REPEAT(constant_chase, unsigned, x = constants[x + (t & n)] & 511)
REPEAT(local_chase, unsigned, unsigned own[32]; own[(round + i * n) & 31] = x; x = own[(round + i * n * n) & 31] + 1)

REPEAT(global_chase, unsigned, x = words[(x & 224) + (t & 31) * n])
REPEAT(global_load, unsigned, x += words[(t & 31) * n + 32 * (round + 16 * i)])
REPEAT(global_load_4, unsigned, uint4 v = ((uint4*)words)[(t & 31) * n + 32 * (round + i)]; x += v.x ^ v.y ^ v.z ^ v.w)
REPEAT(global_gather, unsigned, w = w * 69069 + 1; x += words[w >> 14 & n])
REPEAT(level_two_chase, unsigned, x = __ldcg(&words[((x + i + round) & 0xffe0) + (t & 31) * n]))
REPEAT(level_two_load, unsigned, x += __ldcg(&words[t * n + 1024 * (round + 8 * i)]))
REPEAT(global_store, unsigned, out[t * n + 1024 * (round + 8 * i)] = w)
REPEAT(global_store_4, unsigned, ((uint4*)out)[t * n + 1024 * (round + i)] = make_uint4(w, w, t, t))
REPEAT(global_store_load, unsigned, out[t + 1024 * i] = x; x = out[t * n + 1024 * i] + 1)
REPEAT(global_add, unsigned, atomicAdd(&out[(t & n) + 8192], w))
REPEAT(global_add_single, float, atomicAdd((float*)&out[(t & n) + 8192], y))
REPEAT(global_add_spread, unsigned, w = w * 69069 + 1; atomicAdd(&out[w >> 14 & n], w))
REPEAT(global_add_chain, unsigned, x = atomicAdd(&out[(t & n) + 8192], x))

REPEAT(single_divide_zero, float, x = (y - y * (n != 0)) / (x + y) + x)
REPEAT(single_root_zero, float, x = sqrtf(x * (t & n)))
REPEAT(single_divide_some_zero, float, x = (t & n) / (x + y))
REPEAT(double_divide_some_zero, double, x = (t & n) / (x + y))
REPEAT(double_root_zero, double, x = sqrt(x * (t & n)))
REPEAT(double_reciprocal, double, x = 1 / x + y)
REPEAT(single_divide_apart, float, x += (y + i + round) / w)
REPEAT(single_divide_literal, float, x = x / 49 + y)
REPEAT(signed_divide, int, x = int(w) / (x | 1))
REPEAT(wide_remainder_invariant, wide, x = (x * w + (wide(w) << 31)) % n)
REPEAT(wide_divide_constant, wide, x = x / 1000003 + (wide(w) << 31))
REPEAT(double_compare, double, x = x > y ? x - y : x + 1)
REPEAT(double_from_integer, int, x = __double2hiint(double(x)) + w)
REPEAT(half_pair_fma, unsigned, asm("fma.rn.f16x2 %0, %0, %1, %1;" : "+r"(x) : "r"(w)))
REPEAT(byte_dot, unsigned, x = __dp4a(x, w, x))
REPEAT(bit_reverse, unsigned, x = __brev(x) + w)
REPEAT(shuffle_apart, unsigned, x += __shfl_xor_sync(ALL, w + round, i + 1))
REPEAT(guarded_add, unsigned, asm("{.reg .pred p; setp.lt.u32 p, %0, %1; @p mad.lo.u32 %0, %0, %1, %1;}" : "+r"(x) : "r"(w)))

REPEAT(tensor_short, float,
       asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
           : "+f"(x), "+f"(y), "+f"((float&)w), "+f"((float&)n) : "r"(t)))
REPEAT(tensor_single, float,
       asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
           : "+f"(x), "+f"(y), "+f"((float&)w), "+f"((float&)n) : "r"(t)))
REPEAT(tensor_double, double,
       asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};" : "+d"(x), "+d"(y) : "d"(double(t))))
REPEAT(matrix_chase, unsigned, unsigned a; unsigned b; unsigned c;
       asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(x)
           : "r"(unsigned(__cvta_generic_to_shared(table)) + (x & 0x1000) + (t & 31) * n * 16)))
REPEAT(shared_chase_2, unsigned, uint2 v = ((uint2*)table)[(x & 224) + (t & 31) * n]; x = v.x ^ v.y)
REPEAT(shared_chase_4, unsigned, uint4 v = ((uint4*)table)[(x & 224) + (t & 31) * n]; x = v.x ^ v.y ^ v.z ^ v.w)
REPEAT(shared_rows_4, unsigned, uint4 v = ((uint4*)table)[((t & 31) >> n) + round + 32 * i]; x += v.x ^ v.y ^ v.z ^ v.w)
REPEAT(shared_rows_2, unsigned, uint2 v = ((uint2*)table)[((t & 31) >> n) + round + 32 * i]; x += v.x ^ v.y)
REPEAT(shared_store_4, unsigned, ((uint4*)table)[(t & 31) * n + round + 32 * i] = make_uint4(w, w, t, t))
REPEAT(shared_count_random, unsigned, w = w * 69069 + 1; atomicAdd(&table[w >> 14 & n], 1))
REPEAT(shared_max_random, unsigned, w = w * 69069 + 1; atomicMax(&table[w >> 14 & n], w))
REPEAT(shared_single_random, float, w = w * 69069 + 1; atomicAdd((float*)&table[w >> 14 & n], y))
REPEAT(shared_swap_chain, unsigned, x = atomicCAS(&table[t & n], x, w))

REPEAT(global_store_2_fields, unsigned, out[t * n + 1024 * (round + 8 * (i / 2)) + i % 2] = w)
REPEAT(global_store_4_fields, unsigned, out[t * n + 1024 * (round + 8 * (i / 4)) + i % 4] = w)
REPEAT(global_store_16_fields, unsigned, out[t * n + 1024 * round + i] = w)
REPEAT(global_store_alternate, unsigned, out[t * n + 1024 * (round + 64 * (i % 2)) + i / 2] = w)
REPEAT(global_store_slow_fields, unsigned, x = __popc(x) + w; out[t * n + 1024 * round + i] = x)
REPEAT(global_store_same, unsigned, out[(t & 31) * n + t / 32 + 1024 * (round + 8 * i)] = w)
REPEAT(global_store_shifted, unsigned, out[t + n + 1024 * (round + 8 * i)] = w)
REPEAT(global_store_byte, unsigned, ((char*)out)[t * n + 4096 * (round + 8 * i)] = w)
REPEAT(global_store_some, unsigned, if ((t & 31) < n) out[t + 1024 * (round + 8 * i)] = w)
REPEAT(global_scatter, unsigned, w = w * 69069 + 1; out[w >> 14 & n] = w)
REPEAT(global_rows, unsigned, x += words[(t & 127) * n + 16 * (round & 1) + i])
REPEAT(global_chase_4, unsigned, uint4 v = ((uint4*)words)[(x & 224) + (t & 31) * n]; x = v.x ^ v.y ^ v.z ^ v.w)
REPEAT(global_copy, unsigned, out[t * n + 1024 * (i & 3) + (round & 1)] = words[t * n + 1024 * (i & 3) + (round & 1)])
REPEAT(global_add_one_lane, float, if ((t & 31) == 0) atomicAdd((float*)&out[(t & n) + 8192], y))
REPEAT(global_count_spread, unsigned, w = w * 69069 + 1; atomicAdd(&out[w >> 14 & n], 1))
REPEAT(global_max, unsigned, atomicMax(&out[(t & n) + 8192], w + i + round))
