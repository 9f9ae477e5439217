// Copies, mbarriers and warpgroup products, 64 times each. Compile for compute_90a.
#include "timer.cuh"

__shared__ __align__(1024) unsigned tile[8192];
__shared__ unsigned long long barrier;

__device__ unsigned shared(const void* place) { return __cvta_generic_to_shared(place); }

__device__ void set_up_barrier(unsigned count) {
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(shared(&barrier)), "r"(count));
}

__device__ void wait_for_phase(unsigned parity) {
    asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}"
                 ::"r"(shared(&barrier)), "r"(parity) : "memory");
}

// Each thread copies `n` times 16 bytes, and waits.
KERNEL(copy_and_wait) {
    timed(cycles, [&] {
        ROLLED(round, 64) {
            ROLLED(i, n) {
                unsigned at = 4 * (threadIdx.x + i * blockDim.x);
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared(tile + at)), "l"(words + at + 2048 * round));
            }
            asm volatile("cp.async.wait_all;" ::: "memory");
        }
    });
}

// The same with one copy in each group, and three groups in flight.
KERNEL(copy_in_stages) {
    timed(cycles, [&] {
        ROLLED(round, 64) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                         ::"r"(shared(tile + 4 * threadIdx.x + round % 4 * 2048)), "l"(words + 4 * threadIdx.x + 2048 * round));
            asm volatile("cp.async.commit_group; cp.async.wait_group 2;" ::: "memory");
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    });
}

KERNEL(arrive_and_wait) {
    set_up_barrier(blockDim.x);
    timed(cycles, [&] {
        ROLLED(round, 64) {
            asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&barrier)) : "memory");
            wait_for_phase(round % 2);
        }
    });
}

// Of `n` bytes.
KERNEL(bulk_load) {
    set_up_barrier(1);
    timed(cycles, [&] {
        if (threadIdx.x == 0) ROLLED(round, 64) {
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(&barrier)), "r"(n));
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                         ::"r"(shared(tile)), "l"(words + 2048 * round), "r"(n), "r"(shared(&barrier)) : "memory");
            wait_for_phase(round % 2);
        }
    });
}

KERNEL(bulk_store) {
    timed(cycles, [&] {
        if (threadIdx.x == 0) ROLLED(round, 64) {
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                         ::"l"(out + 2048 * round), "r"(shared(tile)), "r"(n) : "memory");
            asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
        }
    });
}

#define EIGHT(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])

template <int columns> __device__ void multiply(float* d, unsigned long long matrix) {
    if constexpr (columns == 16)
        asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %8, 1, 1, 1, 0, 0;"
                     : EIGHT(0) : "l"(matrix));
    else
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                     "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %32, 1, 1, 1, 0, 0;"
                     : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24) : "l"(matrix));
}

template <int columns, int count> __device__ void products(unsigned* out, long long* cycles) {
    EACH(i, 8192) tile[i] = 0;
    float d[columns / 2] = {};
    // Core matrices are 128 bytes apart along k, and 256 across it.
    unsigned long long matrix = shared(tile) / 16 | 8 << 16 | 16ull << 32;
    timed(cycles, [&] {
        ROLLED(round, 64) {
            asm volatile("wgmma.fence.sync.aligned;");
            UNROLLED(i, count) multiply<columns>(d, matrix + 128 * i);
            asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
        }
    });
    UNROLLED(i, columns / 2) ((float*)out)[threadIdx.x + 1024 * i] = d[i];
}

KERNEL(one_narrow_product) { products<16, 1>(out, cycles); }
KERNEL(eight_narrow_products) { products<16, 8>(out, cycles); }
KERNEL(one_wide_product) { products<64, 1>(out, cycles); }
KERNEL(eight_wide_products) { products<64, 8>(out, cycles); }
