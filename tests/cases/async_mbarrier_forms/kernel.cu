// One thread takes an mbarrier through counted, dropped and byte-counted phases, and logs what each
// test says. Then cp.async fills with zeros what its source does not supply.
#define DO(TEXT) asm volatile(TEXT : "+l"(state) : "r"(at) : "memory")
#define ASK(TEXT) asm volatile("{ .reg .pred p; " TEXT " selp.u32 %0, 1, 0, p; }" : "=r"(*log++) : "l"(state), "r"(at) : "memory")
#define STEP(TEXT) DO(TEXT); \
    ASK("mbarrier.test_wait.shared.b64 p, [%2], %1;"); \
    ASK("mbarrier.test_wait.parity.shared.b64 p, [%2], 0;"); \
    ASK("mbarrier.try_wait.parity.shared.b64 p, [%2], 1, 100;")
#define PENDING asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(*log++) : "l"(state))

extern "C" __global__ void count(unsigned* log, const uint4* in, uint4* out) {
    __shared__ unsigned long long barrier;
    __shared__ uint4 cells[20];
    unsigned at = (unsigned)__cvta_generic_to_shared(&barrier), to = (unsigned)__cvta_generic_to_shared(cells);
    unsigned long long state = 0;
    DO("mbarrier.init.shared.b64 [%1], 7;");
    STEP("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;"); PENDING;
    STEP("mbarrier.arrive_drop.noComplete.shared.b64 %0, [%1], 3;"); PENDING;
    STEP("mbarrier.arrive.shared.b64 %0, [%1], 2;");
    STEP("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;"); PENDING;
    STEP("mbarrier.expect_tx.shared.b64 [%1], 48;");
    STEP("mbarrier.arrive_drop.shared.b64 %0, [%1], 2;");
    STEP("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], 16;");
    STEP("mbarrier.complete_tx.shared.b64 [%1], 60;");
    STEP("mbarrier.complete_tx.shared.b64 [%1], 4;");
    STEP("mbarrier.complete_tx.shared.b64 [%1], 32; mbarrier.arrive.shared.b64 %0, [%1];");
    STEP("mbarrier.arrive_drop.expect_tx.shared.b64 %0, [%1], 32;");
    STEP("mbarrier.arrive.shared.b64 %0, [%1];");
    STEP("mbarrier.inval.shared.b64 [%1]; mbarrier.init.shared.b64 [%1], 2; mbarrier.arrive.shared.b64 %0, [%1];");
#pragma unroll 1
    for (int size = 0; size <= 16; size++) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to + 16 * size), "l"(in), "r"(size) : "memory");
    }
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0;"
                 "cp.async.ca.shared.global [%0], [%1], 16, p; setp.ne.u32 p, %2, 0; cp.async.ca.shared.global [%0+16], [%1], 16, p;"
                 "cp.async.ca.shared.global [%0+32], [%1], 8, 5; cp.async.ca.shared.global [%0+40], [%1], 4, 1;"
                 "cp.async.ca.shared.global [%0+44], [%1+4], 4; }" ::"r"(to + 16 * 17), "l"(in), "r"(threadIdx.x) : "memory");
    STEP("cp.async.mbarrier.arrive.shared.b64 [%1]; cp.async.wait_all;");
#pragma unroll 1
    for (int i = 0; i < 20; i++) out[i] = cells[i];
}
