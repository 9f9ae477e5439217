// Atomics in shared and global memory.

KERNEL(histogram_global) {
    timed(cycles, [&] {
        for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&out[words[i] % 1024], 1);
    });
}

KERNEL(compact_by_ballot) {
    __shared__ unsigned count;
    unsigned lane = threadIdx.x % 32;
    timed(cycles, [&] {
        if (threadIdx.x == 0) count = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            unsigned word = words[i], kept = __ballot_sync(ALL, word % 3 == 0), first = 0;
            if (lane == 0) first = atomicAdd(&count, __popc(kept));
            first = __shfl_sync(ALL, first, 0);
            if (word % 3 == 0) out[first + __popc(kept & ((1u << lane) - 1))] = word;
        }
    });
}

KERNEL(weighted_bins) {
    __shared__ unsigned bins[64];
    timed(cycles, [&] {
        EACH(i, 64) bins[i] = 0;
        __syncthreads();
        EACH(i, n) atomicAdd(&bins[words[i] % 64], words[i] >> 24);
        __syncthreads();
        EACH(i, 64) atomicAdd(&out[i], bins[i]);
    });
}

KERNEL(few_bins_shared) {
    __shared__ unsigned bins[8];
    timed(cycles, [&] {
        EACH(i, 8) bins[i] = 0;
        __syncthreads();
        EACH(i, n) atomicMax(&bins[words[i] % 8], words[i]);
        __syncthreads();
        EACH(i, 8) out[i] = bins[i];
    });
}

KERNEL(sum_by_atomics) {
    timed(cycles, [&] {
        EACH(i, n) {
            float sum = reals[i];
            for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL, sum, step);
            if (threadIdx.x % 32 == 0) atomicAdd((float*)out, sum);
        }
    });
}

KERNEL(float_bins_shared) {
    __shared__ float bins[512];
    timed(cycles, [&] {
        EACH(i, 512) bins[i] = 0;
        __syncthreads();
        EACH(i, n) atomicAdd(&bins[words[i] % 512], reals[i]);
        __syncthreads();
        EACH(i, 512) ((float*)out)[i] = bins[i];
    });
}

KERNEL(byte_counts_global) {
    timed(cycles, [&] {
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < n; i += 256) atomicAdd(&out[((unsigned char*)words)[i]], 1);
    });
}

KERNEL(append_to_queue) {
    __shared__ unsigned length, queue[4096];
    timed(cycles, [&] {
        if (threadIdx.x == 0) length = 0;
        __syncthreads();
        EACH(i, n) if (words[i] % 4 == 0) queue[atomicAdd(&length, 1)] = i;
        __syncthreads();
        EACH(i, length) out[i] = queue[i];
    });
}
