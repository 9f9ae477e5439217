// One kernel for each rule and cause of the race checker. The comment above it gives the launch and
// every finding, as severity and cause; all take one buffer of zeros. Build with nvcc 12.0:
//   nvcc -arch=compute_60 -ptx -lineinfo rules.cu -o rules-O3.ptx
//   nvcc -arch=compute_60 -ptx -G rules.cu -o rules-G.ptx    (less its DWARF sections)
#define KERNEL(name) extern "C" __global__ void name(int* data)
#define T threadIdx.x
#define B blockIdx.x

// <<<1, 64>>> sm_80: Error NoBarrier
KERNEL(no_barrier) {
    __shared__ int tile[64];
    tile[T] = T + 1;
    data[T] = tile[(T + 1) % 64];
}

// <<<1, 64>>> sm_80: Error WarpBarrierOnly
KERNEL(warp_barrier_between_warps) {
    __shared__ int tile[64];
    tile[T] = T + 1;
    __syncwarp();
    if (T >= 32) data[T] = tile[T - 32];
}

// <<<1, 32>>> sm_80: Error ReliesOnLockstep
// <<<1, 32>>> sm_60: Error ReliesOnLockstep
KERNEL(plain_between_lanes) {
    data[T] = T + 1;
    data[32 + T] = data[T ^ 1];
}

// <<<1, 32>>> sm_80: Error VolatileAsBarrier
// <<<1, 32>>> sm_60: Note ReliesOnLockstep
KERNEL(volatile_between_lanes) {
    volatile int* partial = data;
    for (int half = 16; half > 0; half /= 2) partial[T] += partial[T + half] + 1;
}

// <<<1, 32>>> sm_60: Error ReliesOnLockstep
KERNEL(volatile_between_branches) {
    volatile int* slot = data;
    if (T == 0) *slot = 1; else data[T] = *slot;
}

// <<<1, 32>>> sm_80: Error VolatileAsBarrier
KERNEL(volatile_maximum_in_a_loop) {
    volatile int* best = data;
    for (int half = 16; half > 0; half /= 2) if (best[T + half] >= best[T]) best[T] = T + half;
}

// <<<1, 32>>> sm_80: Error ExchangeAsFence
KERNEL(shuffle_as_fence) {
    data[T] = T + 1;
    int other = __shfl_xor_sync(~0u, T, 1);
    data[32 + T] = data[other];
}

// <<<1, 32>>> sm_80:
KERNEL(warp_barriers_in_a_chain) {
    if (T == 0) data[0] = 1;
    if (T < 2) __syncwarp(0b011);
    if (T == 1 || T == 2) __syncwarp(0b110);
    if (T == 2) data[1] = data[0];
}

// <<<3, 1>>> sm_80: Error AccessScopeTooNarrow
KERNEL(block_atomic_between_blocks) { atomicAdd_block(data, 1); }

// <<<2, 1>>> sm_80: Error MixedSizes
KERNEL(atomics_of_two_sizes) {
    if (B == 0) atomicAdd(data + 1, 1); else atomicAdd((unsigned long long*)data, 1);
}

// <<<2, 1>>> sm_80: Error FenceScopeTooNarrow
KERNEL(narrow_acquire) {
    if (B == 0) { data[1] = 7; __threadfence(); atomicExch(data, 1); }
    else { while (atomicAdd(data, 0) == 0) {} __threadfence_block(); data[2] = data[1]; }
}

// <<<2, 1>>> sm_80: Error NoRelease
KERNEL(no_release) {
    if (B == 0) { data[1] = 7; atomicExch(data, 1); }
    else { while (atomicAdd(data, 0) == 0) {} __threadfence(); data[2] = data[1]; }
}

// <<<2, 1>>> sm_80: Warning NoAcquire
KERNEL(no_acquire) {
    if (B == 0) { data[1] = 7; __threadfence(); *(volatile int*)data = 1; }
    else { while (*(volatile int*)data == 0) {} data[2] = data[1]; }
}

// <<<2, 1>>> sm_80:
KERNEL(polled_flag_that_its_reader_resets) {
    volatile int* flag = data;
    if (B == 0) *flag = 1;
    else { bool seen = false; while (!seen) if (*flag == 1) seen = true; data[0] = 0; }
}

// <<<2, 1>>> sm_80:
KERNEL(flag_in_a_fence_pattern) {
    volatile int* flag = data;
    if (B == 0) { data[1] = 7; __threadfence(); *flag = 1; }
    else if (*flag) { __threadfence(); data[2] = data[1]; }
}

// <<<4, 32>>> sm_80:
KERNEL(volatile_read_that_starts_a_cas_loop) {
    int old = *(volatile int*)data, assumed;
    do { assumed = old; old = atomicCAS(data, assumed, assumed * 3 + 1); } while (old != assumed);
}

// <<<4, 64>>> sm_80:
KERNEL(fence_and_ticket_in_different_threads) {
    __shared__ bool last;
    data[64 + B * 64 + T] = T;
    __threadfence();
    __syncthreads();
    if (T == 0) last = atomicAdd(data, 1) == gridDim.x - 1;
    __syncthreads();
    if (!last) return;
    __threadfence();
    data[512 + T] = data[64 + (T + 1) % 64] + data[255 - T];
}

// <<<5, 1>>> sm_80:
KERNEL(last_ticket_resets_the_counter) {
    if (atomicAdd(data, 1) == gridDim.x - 1) data[0] = 0;
}

// <<<1, 64>>> sm_80: Error AtomicWithPlain
KERNEL(total_read_by_the_thread_that_added_last) {
    atomicAdd(data, 1);
    if (T == 63) data[1] = data[0];
}

// <<<2, 32>>> sm_80: Error NoOrderBetweenBlocks
KERNEL(block_barrier_between_blocks) {
    if (T == 0) data[B] = B + 1;
    __syncthreads();
    data[32 + B * 32 + T] = data[1 - B];
}

// <<<40, 64>>> sm_80: Error LostUpdate
KERNEL(plain_sum) { data[0] += T + 1; }

// <<<40, 64>>> sm_80: Error SameTarget
KERNEL(index_without_block) { data[T] = B; }

// <<<40, 64>>> sm_80: Note SameTarget
KERNEL(everyone_sets_a_flag) { data[0] = 1; }

// <<<1, 64>>> sm_80: Error SharedScratch, Error SharedScratch
KERNEL(one_scratch_for_all) {
    for (int k = 0; k < 4; ++k) data[k] = T * 4 + k;
    data[64 + T] = data[T % 4];
}

// <<<1, 64>>> sm_80:
KERNEL(neighbouring_bytes) {
    __shared__ int words[16];
    if (T < 16) words[T] = 0;
    __syncthreads();
    ((char*)words)[T] = T;
    ((char*)data)[T] = ((char*)words)[T ^ data[99]];
}

// <<<1, 64>>> sm_80: Error NoBarrier
KERNEL(race_at_the_end_of_a_long_quiet_stretch) {
    __shared__ int table[64];
    table[T] = T;
    __syncthreads();
    int at = T;
#pragma unroll 1
    for (int step = 0; step < 20000; ++step) at = table[at];
    if (T == 63) table[0] = at;
    data[T] = at;
}

// <<<1, 64>>> sm_80: Error AtomicWithPlain
KERNEL(race_with_the_start_of_a_long_histogram) {
    __shared__ int bins[64];
    bins[T] = 0;
    __syncthreads();
#pragma unroll 1
    for (int step = 0; step < 1500; ++step) atomicAdd(&bins[step + T == 0 ? 0 : 1 + (step + T) % 63], 1);
    if (T == 63) data[0] = bins[0];
}
