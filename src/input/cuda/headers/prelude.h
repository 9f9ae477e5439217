// The commonest parts of CUDA C++, for a clang that has no CUDA headers.
#pragma clang system_header
#line 1 "<ptxray>"
#define __CUDACC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#if __clang_major__ < 15
#define __noinline__ __attribute__((noinline))
#endif
#include <__clang_cuda_builtin_vars.h>
#include <stddef.h>
#define PTXRAY_DEVICE static __device__ __forceinline__

#define PTXRAY_VECTORS(T, name)                                                                            \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                                   \
    struct name##3 { T x, y, z; };                                                                         \
    struct __align__(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };                        \
    __host__ PTXRAY_DEVICE name##2 make_##name##2(T x, T y) { return {x, y}; }                             \
    __host__ PTXRAY_DEVICE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                     \
    __host__ PTXRAY_DEVICE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
PTXRAY_VECTORS(signed char, char) PTXRAY_VECTORS(unsigned char, uchar)
PTXRAY_VECTORS(short, short) PTXRAY_VECTORS(unsigned short, ushort)
PTXRAY_VECTORS(int, int) PTXRAY_VECTORS(unsigned, uint)
PTXRAY_VECTORS(long long, longlong) PTXRAY_VECTORS(unsigned long long, ulonglong)
PTXRAY_VECTORS(float, float) PTXRAY_VECTORS(double, double)
struct dim3 {
    unsigned x, y, z;
    __host__ __device__ dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };

extern "C" {
int cudaConfigureCall(dim3, dim3, size_t = 0, void* = 0);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = 0);
__device__ int printf(const char*, ...);
__device__ void* malloc(size_t);
__device__ void free(void*);
__device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);
}
PTXRAY_DEVICE void __assert_fail(const char* test, const char* file, unsigned line, const char* function) {
    __assertfail(test, file, line, function, 1);
}

PTXRAY_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
PTXRAY_DEVICE void __threadfence() { __nvvm_membar_gl(); }
PTXRAY_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
PTXRAY_DEVICE int __syncthreads_count(int p) { return __nvvm_bar0_popc(p); }
PTXRAY_DEVICE int __syncthreads_and(int p) { return __nvvm_bar0_and(p); }
PTXRAY_DEVICE int __syncthreads_or(int p) { return __nvvm_bar0_or(p); }
PTXRAY_DEVICE void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }
PTXRAY_DEVICE unsigned __ballot_sync(unsigned mask, int p) { return __nvvm_vote_ballot_sync(mask, p); }
PTXRAY_DEVICE int __any_sync(unsigned mask, int p) { return __nvvm_vote_any_sync(mask, p); }
PTXRAY_DEVICE int __all_sync(unsigned mask, int p) { return __nvvm_vote_all_sync(mask, p); }
PTXRAY_DEVICE unsigned __activemask() {
    unsigned mask;
    asm volatile("activemask.b32 %0;" : "=r"(mask));
    return mask;
}

#define PTXRAY_SHUFFLE(name, mode, clamp)                                                                  \
    template <class T> PTXRAY_DEVICE T name(unsigned mask, T value, int lane, int width = 32) {            \
        union { T whole; int words[(sizeof(T) + 3) / 4]; } bits = {value};                                 \
        for (int& word : bits.words)                                                                       \
            word = __nvvm_shfl_sync_##mode##_i32(mask, word, lane, (32 - width) << 8 | clamp);             \
        return bits.whole;                                                                                 \
    }
PTXRAY_SHUFFLE(__shfl_sync, idx, 31) PTXRAY_SHUFFLE(__shfl_up_sync, up, 0)
PTXRAY_SHUFFLE(__shfl_down_sync, down, 31) PTXRAY_SHUFFLE(__shfl_xor_sync, bfly, 31)

#define PTXRAY_ATOMIC(name, T, builtin, Bits)                                                              \
    PTXRAY_DEVICE T name(T* p, T v) { return __nvvm_atom_##builtin((Bits*)p, v); }
#define PTXRAY_ATOMICS(T, Bits, size, sign)                                                                \
    PTXRAY_ATOMIC(atomicAdd, T, add_gen_##size, Bits) PTXRAY_ATOMIC(atomicSub, T, sub_gen_##size, Bits)    \
    PTXRAY_ATOMIC(atomicAnd, T, and_gen_##size, Bits) PTXRAY_ATOMIC(atomicOr, T, or_gen_##size, Bits)      \
    PTXRAY_ATOMIC(atomicXor, T, xor_gen_##size, Bits) PTXRAY_ATOMIC(atomicExch, T, xchg_gen_##size, Bits)  \
    PTXRAY_ATOMIC(atomicMin, T, min_gen_##sign, T) PTXRAY_ATOMIC(atomicMax, T, max_gen_##sign, T)          \
    PTXRAY_DEVICE T atomicCAS(T* p, T old, T v) { return __nvvm_atom_cas_gen_##size((Bits*)p, old, v); }
PTXRAY_ATOMICS(int, int, i, i) PTXRAY_ATOMICS(unsigned, int, i, ui)
PTXRAY_ATOMICS(unsigned long long, long long, ll, ull)
PTXRAY_ATOMIC(atomicInc, unsigned, inc_gen_ui, unsigned) PTXRAY_ATOMIC(atomicDec, unsigned, dec_gen_ui, unsigned)
PTXRAY_ATOMIC(atomicAdd, float, add_gen_f, float)
#if __CUDA_ARCH__ >= 600
PTXRAY_ATOMIC(atomicAdd, double, add_gen_d, double)
#endif

template <class A, class B> PTXRAY_DEVICE auto min(A a, B b) -> decltype(a + b) { return b < a ? b : a; }
template <class A, class B> PTXRAY_DEVICE auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }
template <class T> PTXRAY_DEVICE T __ldg(const T* p) { return *p; }
PTXRAY_DEVICE int abs(int x) { return x < 0 ? -x : x; }
PTXRAY_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
PTXRAY_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
PTXRAY_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
PTXRAY_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
PTXRAY_DEVICE int __mul24(int a, int b) { return __nvvm_mul24_i(a, b); }
PTXRAY_DEVICE unsigned __umul24(unsigned a, unsigned b) { return __nvvm_mul24_ui(a, b); }
PTXRAY_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
PTXRAY_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }

#define PTXRAY_UNARY(name, single, wide)                                                                   \
    PTXRAY_DEVICE float name##f(float x) { return single; }                                                \
    PTXRAY_DEVICE float name(float x) { return single; }                                                   \
    PTXRAY_DEVICE double name(double x) { return wide; }
#define PTXRAY_BINARY(name, single, wide)                                                                  \
    PTXRAY_DEVICE float name##f(float x, float y) { return single; }                                       \
    PTXRAY_DEVICE double name(double x, double y) { return wide; }
#define PTXRAY_EXACT(name) PTXRAY_UNARY(name, __builtin_##name##f(x), __builtin_##name(x))
#define PTXRAY_ROUGH(name, single)                                                                         \
    PTXRAY_UNARY(name, single, name##f(x))                                                                 \
    PTXRAY_DEVICE float __##name##f(float x) { return single; }
PTXRAY_EXACT(fabs) PTXRAY_EXACT(floor) PTXRAY_EXACT(ceil) PTXRAY_EXACT(trunc) PTXRAY_EXACT(rint)
PTXRAY_UNARY(sqrt, __nvvm_sqrt_rn_f(x), __nvvm_sqrt_rn_d(x))
PTXRAY_UNARY(rsqrt, __nvvm_rsqrt_approx_f(x), 1 / sqrt(x))
PTXRAY_BINARY(fmin, __builtin_fminf(x, y), __builtin_fmin(x, y))
PTXRAY_BINARY(fmax, __builtin_fmaxf(x, y), __builtin_fmax(x, y))
PTXRAY_DEVICE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
PTXRAY_ROUGH(exp2, __nvvm_ex2_approx_f(x)) PTXRAY_ROUGH(log2, __nvvm_lg2_approx_f(x))
PTXRAY_ROUGH(exp, exp2f(x * 1.44269504f)) PTXRAY_ROUGH(log, log2f(x) * 0.69314718f)
PTXRAY_ROUGH(sin, __nvvm_sin_approx_f(x)) PTXRAY_ROUGH(cos, __nvvm_cos_approx_f(x))
PTXRAY_ROUGH(tan, sinf(x) / cosf(x))
PTXRAY_DEVICE float ptxray_power(float x, float y) {
    if (y == 0) return 1;
    if (x >= 0 || y != truncf(y)) return exp2f(y * log2f(x));
    return exp2f(y * log2f(-x)) * (y / 2 == truncf(y / 2) ? 1 : -1);
}
PTXRAY_BINARY(pow, ptxray_power(x, y), ptxray_power(x, y))
