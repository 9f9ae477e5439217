__global__ void row_sums(const float* rows, float* sums, int cols) {
    float sum;
#ifdef FIXED
    sum = 0;
#endif
#pragma unroll 1
    for (int c = 0; c < cols; c++) sum += rows[threadIdx.x * cols + c];  // BUG
    sums[threadIdx.x] = sum;
}
