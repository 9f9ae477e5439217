// Waits for a flag that nothing sets, and sleeps longer as time passes. The times go through calls and
// local memory. The repaired twin gives up after two waits of 200 ms, which is no deadlock.
struct Time { unsigned long long nanoseconds; };

__device__ __noinline__ void read_time(Time* time) { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time->nanoseconds)); }
__device__ __noinline__ bool is_longer(const Time& from, const Time& to, unsigned long long limit) {
    return to.nanoseconds - from.nanoseconds > limit;
}

__device__ __noinline__ bool wait_for(const volatile int* flag, unsigned long long limit) {
    Time start, now;
    read_time(&start);
    while (*flag == 0) {  // BUG
        read_time(&now);
        if (limit != 0 && is_longer(start, now, limit)) return false;
        asm volatile("nanosleep.u32 %0;" ::"r"(is_longer(start, now, 100000) ? 1000000 : 1000));
    }
    return true;
}

extern "C" __global__ void await(const int* flag, int* out) {
#ifdef FIXED
    out[threadIdx.x] = wait_for(flag, 200000000) || wait_for(flag, 200000000);
#else
    out[threadIdx.x] = wait_for(flag, 0);
#endif
}
