// The difference to the right-hand neighbour, in an image with padded rows.
__global__ void gradient(const char* image, size_t pitch, float* out, int width) {
    int x = threadIdx.x, right = x + 1;
#ifdef FIXED
    right = min(right, width - 1);
#endif
    const float* row = (const float*)(image + threadIdx.y * pitch);
    out[threadIdx.y * width + x] = row[right] - row[x];  // BUG
}
