// A kernel shortens a three-dimensional tensor map from the driver, and loads a box that overhangs it.
#include <cuda.h>

__device__ unsigned shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }
__device__ void barrier_init(unsigned long long* barrier) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster; fence.proxy.async;" ::"r"(shared_address(barrier)) : "memory");
}
__device__ void barrier_expect(unsigned long long* barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
}
__device__ void barrier_wait(unsigned long long* barrier) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(shared_address(barrier)) : "memory");
}

extern "C" __global__ void edit(const __grid_constant__ CUtensorMap original, unsigned* edited, unsigned* out) {
    __shared__ __align__(128) unsigned map[32], tile[2][2][8];
    __shared__ unsigned long long landed;
    unsigned me = threadIdx.x;
    map[me] = ((const unsigned*)&original)[me];
    __syncwarp();
    if (me == 0) {
        asm volatile("tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 0, 10;" ::"r"(shared_address(map)) : "memory");
        barrier_init(&landed);
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(edited), "r"(shared_address(map)) : "memory");
    if (me == 0) {
        barrier_expect(&landed, sizeof tile);
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, 3, 1}], [%2];"
                     ::"r"(shared_address(tile)), "l"(edited), "r"(shared_address(&landed)) : "memory");
    }
    barrier_wait(&landed);
    out[me] = tile[me / 16][me / 8 % 2][me % 8];
}
