// The barrier is told to expect twice the bytes that the copy brings, so its phase never ends.
#include <cuda/barrier>

using Barrier = cuda::barrier<cuda::thread_scope_block>;

extern "C" __global__ void stage(const int *in, int *out) {
  __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier full;
  if (threadIdx.x == 0) {
    init(&full, blockDim.x);
    cuda::device::experimental::fence_proxy_async_shared_cta();
  }
  __syncthreads();
  Barrier::arrival_token token;
  if (threadIdx.x == 0) {
    cuda::device::memcpy_async_tx(tile, in, cuda::aligned_size_t<16>(sizeof tile), full);
    token = cuda::device::barrier_arrive_tx(full, 1, 2 * sizeof tile);
  } else {
    token = full.arrive();
  }
  full.wait(cuda::std::move(token));  // BUG
  out[threadIdx.x] = tile[63 - threadIdx.x];
}
