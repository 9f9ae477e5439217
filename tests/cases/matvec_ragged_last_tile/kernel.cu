// y = A x, with x staged through shared memory a tile at a time.
template <typename T, int TILE>
__global__ void matvec(const T* A, const T* x, T* y, int cols) {
    __shared__ T xs[TILE];
    int t = threadIdx.x, done = 0;
    T acc = 0;
    for (; done + TILE <= cols; done += TILE) {
        __syncthreads();
        xs[t] = x[done + t];
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < TILE; ++k) acc += A[t * cols + done + k] * xs[k];  // BUG
    }
#ifdef FIXED
    __syncthreads();
#endif
    if (done + t < cols) xs[t] = x[done + t];  // BUG
    __syncthreads();
#pragma unroll 1
    for (int k = 0; done + k < cols; ++k) acc += A[t * cols + done + k] * xs[k];
    y[t] = acc;
}
template __global__ void matvec<float, 64>(const float*, const float*, float*, int);
