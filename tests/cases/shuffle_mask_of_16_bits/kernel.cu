// Divides each row by its sum, with one warp to a row.
#ifdef FIXED
#define ALL 0xffffffff
#else
#define ALL 0xffff
#endif
__global__ void normalise(float* rows) {
    float own = rows[threadIdx.x], sum = own;
    for (int o = 16; o > 0; o >>= 1) sum += __shfl_xor_sync(ALL, sum, o);  // BUG
    rows[threadIdx.x] = own / sum;
}
