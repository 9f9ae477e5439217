// A wgmma takes A from registers, and the loop loads the next A while it runs. That is right only
// if the wait comes before the next wgmma.
extern "C" __global__ void multiply(const uint4* a, const unsigned* b, float4* c, int steps) {
    __shared__ __align__(128) unsigned tile[64];
    if (threadIdx.x < 64) tile[threadIdx.x] = b[threadIdx.x];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    unsigned long long descriptor = __cvta_generic_to_shared(tile) >> 4 | 8 << 16;
    float d[4] = {};
    uint4 now = a[threadIdx.x];
#pragma unroll 1
    for (int step = 1; step <= steps; step++) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "r"(now.x), "r"(now.y), "r"(now.z), "r"(now.w), "l"(descriptor));
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        uint4 next = a[128 * step + threadIdx.x];  // BUG
#ifdef FIXED
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#else
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
#endif
        now = next;
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
    c[threadIdx.x] = {d[0], d[1], d[2], d[3]};
}
