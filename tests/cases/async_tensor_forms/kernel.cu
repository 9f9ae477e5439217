// One tensor copy for each launch. `edit` builds a map from zeros, field by field; the others use
// either that map or one from the driver.
#include <cuda.h>

struct Fields { unsigned rank, type, swizzle, fill, interleave, dims[5], box[5], steps[5], strides[4]; };
// `shift` is the tile's distance in bytes from a multiple of 1024.
struct Copy { int operation, rank, bytes, shift, corner[5]; };
enum { LOAD, STORE, ADD, MIN, MAX, INC, DEC, AND, OR, XOR };
constexpr int WORDS = 1024;

__device__ unsigned shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }

#define REPLACE(FIELD, REST, ...) \
    asm volatile("tensormap.replace.tile." FIELD ".shared::cta.b1024." REST ";" ::"r"(at), __VA_ARGS__ : "memory")
#define CHOOSE(FIELD, VALUE, N) if (VALUE == N) REPLACE(FIELD, "b32 [%0], %1", "n"(N))
#define AXIS(N) \
    REPLACE("global_dim", "b32 [%0], " #N ", %1", "r"(f.dims[N])); \
    REPLACE("box_dim", "b32 [%0], " #N ", %1", "r"(f.box[N])); \
    REPLACE("element_stride", "b32 [%0], " #N ", %1", "r"(f.steps[N]))
#define STRIDE(N) REPLACE("global_stride", "b64 [%0], " #N ", %1", "l"((long long)f.strides[N]))

extern "C" __global__ void edit(CUtensorMap* made, void* tensor, Fields f) {
    __shared__ __align__(128) unsigned map[32];
    unsigned at = shared_address(map);
    map[threadIdx.x] = 0;
    __syncwarp();
    if (threadIdx.x == 0) {
        REPLACE("global_address", "b64 [%0], %1", "l"(tensor));
        REPLACE("rank", "b32 [%0], %1", "r"(f.rank - 1));
        AXIS(0);
        if (f.rank > 1) { AXIS(1); STRIDE(0); }
        if (f.rank > 2) { AXIS(2); STRIDE(1); }
        if (f.rank > 3) { AXIS(3); STRIDE(2); }
        if (f.rank > 4) { AXIS(4); STRIDE(3); }
#define TYPE(N) CHOOSE("elemtype", f.type, N)
        TYPE(0); TYPE(1); TYPE(2); TYPE(3); TYPE(4); TYPE(5); TYPE(6); TYPE(7); TYPE(8); TYPE(9); TYPE(10); TYPE(11); TYPE(12);
#define SWIZZLE(N) CHOOSE("swizzle_mode", f.swizzle, N)
        SWIZZLE(0); SWIZZLE(1); SWIZZLE(2); SWIZZLE(3);
#define INTERLEAVE(N) CHOOSE("interleave_layout", f.interleave, N)
        INTERLEAVE(0); INTERLEAVE(1); INTERLEAVE(2);
        CHOOSE("fill_mode", f.fill, 0); CHOOSE("fill_mode", f.fill, 1);
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 ::"l"(made), "r"(at) : "memory");
}

#define RUN(TEXT) asm volatile(TEXT ::"r"(tile), "l"(map), "r"(barrier), \
    "r"(c.corner[0]), "r"(c.corner[1]), "r"(c.corner[2]), "r"(c.corner[3]), "r"(c.corner[4]) : "memory")
#define RANK(N, CORNER) if (c.rank == N) { \
    if (c.operation == LOAD) RUN("cp.async.bulk.tensor." #N "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, " CORNER "], [%2];"); \
    if (c.operation == STORE) RUN("cp.async.bulk.tensor." #N "d.global.shared::cta.bulk_group [%1, " CORNER "], [%0];"); }
#define REDUCE(NAME, WORD) if (c.operation == NAME) RUN("cp.reduce.async.bulk.tensor.2d.global.shared::cta." WORD ".bulk_group [%1, {%3, %4}], [%0];")

// The tile starts as `seed` and ends in `out`, followed by whether `bytes` ended the phase.
__device__ void transfer(const CUtensorMap* map, const Copy& c, const unsigned* seed, unsigned* out) {
    __shared__ __align__(1024) unsigned words[WORDS];
    __shared__ unsigned long long landed;
    unsigned tile = shared_address(words) + c.shift, barrier = shared_address(&landed), done = 0;
#pragma unroll 1
    for (int i = threadIdx.x; i < WORDS; i += 32) words[i] = seed[i];
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncwarp();
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(c.bytes) : "memory");
        RANK(1, "{%3}") RANK(2, "{%3, %4}") RANK(3, "{%3, %4, %5}") RANK(4, "{%3, %4, %5, %6}") RANK(5, "{%3, %4, %5, %6, %7}")
        REDUCE(ADD, "add"); REDUCE(MIN, "min"); REDUCE(MAX, "max"); REDUCE(INC, "inc"); REDUCE(DEC, "dec");
        REDUCE(AND, "and"); REDUCE(OR, "or"); REDUCE(XOR, "xor");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
#pragma unroll 1
        for (int tries = 0; tries < 20000 && !done; tries++) {
            asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(barrier) : "memory");
        }
        out[WORDS] = done;
    }
    __syncwarp();
#pragma unroll 1
    for (int i = threadIdx.x; i < WORDS; i += 32) out[i] = words[i];
}

extern "C" __global__ void with_edited(const CUtensorMap* map, Copy c, const unsigned* seed, unsigned* out) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
    transfer(map, c, seed, out);
}

extern "C" __global__ void with_given(const __grid_constant__ CUtensorMap map, Copy c, const unsigned* seed, unsigned* out) {
    transfer(&map, c, seed, out);
}
