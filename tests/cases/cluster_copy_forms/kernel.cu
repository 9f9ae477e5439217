// In a cluster of four, each block sends to the next with every form of st.async, red.async and a
// bulk reduction, and gets two multicasts that each skip a block.
#include <cuda.h>

constexpr int ROWS = 40, ROW_BYTES = 512;

__device__ unsigned in_block(const void* p, unsigned rank) {
    unsigned mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"((unsigned)__cvta_generic_to_shared(p)), "r"(rank));
    return mapped;
}
__device__ void cluster_sync() { asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory"); }

#define SIGNAL "mbarrier::complete_tx::bytes"
#define SEND(TEXT, SIZE) \
    asm volatile(TEXT ::"r"(to + 16 * me), "r"(barrier), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "l"(wide), "l"(~wide) : "memory"); \
    to += ROW_BYTES, bytes += 32 * SIZE
#define STORE(TYPE, VALUE, SIZE) SEND("st.async.weak.shared::cluster." SIGNAL "." TYPE " [%0], " VALUE ", [%1];", SIZE)
#define REDUCE(FORM, VALUE, SIZE) SEND("red.async.relaxed.cluster.shared::cluster." SIGNAL "." FORM " [%0], " VALUE ", [%1];", SIZE)
#define BULK(HEAD, FORM) \
    if (me == 0) asm volatile(HEAD ".async.bulk.shared::cluster.shared::cta." SIGNAL FORM " [%0], [%1], 512, [%2];" \
                              ::"r"(to), "r"((unsigned)__cvta_generic_to_shared(source)), "r"(barrier) : "memory"); \
    to += ROW_BYTES, bytes += ROW_BYTES
#define TWICE(FORM) REDUCE(FORM, "%2", 4); BULK("cp.reduce", "." FORM)

extern "C" __global__ void __cluster_dims__(4, 1, 1) send(const __grid_constant__ CUtensorMap map, const uint4* in, uint4* out) {
    __shared__ __align__(1024) uint4 rows[ROWS][32];
    __shared__ uint4 source[32];
    __shared__ unsigned long long landed;
    unsigned me = threadIdx.x, rank = blockIdx.x % 4, own = (unsigned)__cvta_generic_to_shared(&landed), done = 0;
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) rows[row][me] = in[32 * row + me];
    uint4 v = source[me] = in[32 * (ROWS + blockIdx.x) + me];
    unsigned long long wide = (unsigned long long)v.z << 32 | v.w;
    if (me == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(own) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
    cluster_sync();

    unsigned first = (unsigned)__cvta_generic_to_shared(rows), bytes = (rank != 2) * 1024 + (rank != 3) * ROW_BYTES;
    if (me == 0 && rank == 1) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global." SIGNAL ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                     ::"r"(first), "l"(&map), "r"(8), "r"(3), "r"(own), "h"((unsigned short)0b1011) : "memory");
    }
    if (me == 0 && rank == 3) {
        asm volatile("cp.async.bulk.shared::cluster.global." SIGNAL ".multicast::cluster [%0], [%1], 512, [%2], %3;"
                     ::"r"(first + 1024), "l"(in + 7), "r"(own), "h"((unsigned short)0b0111) : "memory");
    }
    unsigned to = in_block(rows[3], (rank + 1) % 4), barrier = in_block(&landed, (rank + 1) % 4);
    STORE("b32", "%2", 4); STORE("b64", "%6", 8); STORE("v2.b32", "{%2, %3}", 8);
    STORE("v4.b32", "{%2, %3, %4, %5}", 16); STORE("v2.b64", "{%6, %7}", 16);
    BULK("cp", "");
    REDUCE("add.u64", "%6", 8); BULK("cp.reduce", ".add.u64");
    TWICE("add.u32"); TWICE("add.s32"); TWICE("min.u32"); TWICE("min.s32"); TWICE("max.u32"); TWICE("max.s32");
    TWICE("inc.u32"); TWICE("dec.u32"); TWICE("and.b32"); TWICE("or.b32"); TWICE("xor.b32");

    if (me == 0) asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(own), "r"(bytes) : "memory");
#pragma unroll 1
    for (int tries = 0; tries < 100000 && !done; tries++) {
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(own) : "memory");
    }
#pragma unroll 1
    for (int row = 0; row < ROWS * done; row++) out[32 * (ROWS * blockIdx.x + row) + me] = rows[row][me];
    cluster_sync();
}
