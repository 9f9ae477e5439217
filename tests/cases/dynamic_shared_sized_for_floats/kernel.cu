// The launch gives a float's room to each thread.
#ifdef FIXED
typedef float Partial;
#else
typedef double Partial;
#endif
__global__ void sum_of_squares(const float* in, float* total) {
    extern __shared__ Partial partial[];
    int t = threadIdx.x;
    partial[t] = in[t] * in[t];  // BUG
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) partial[t] += partial[t + half];
    }
    if (t == 0) *total = partial[0];
}
