// A tile of a padded matrix, through a tensor map from a function that the runtime looks up.
#include <cuda.h>
#include "../check.h"

__global__ void load_tile(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) int tile[2][4];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(at));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, 1}], [%2];"
                 ::"r"(to), "l"(&map), "r"(at) : "memory");
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again; }"
                 ::"r"(at) : "memory");
    for (auto& row : tile) printf("%d %d %d %d\n", row[0], row[1], row[2], row[3]);
}

int main() {
    int values[3 * 12], *matrix;
    for (int i = 0; i < 3 * 12; i++) values[i] = i;
    CHECK(cudaMalloc(&matrix, sizeof values));
    CHECK(cudaMemcpy(matrix, values, sizeof values, cudaMemcpyHostToDevice));
    decltype(&cuTensorMapEncodeTiled) encode;
#if CUDART_VERSION >= 12050
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
#else
    CHECK(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", (void**)&encode, cudaEnableDefault));
#endif
    CUtensorMap map;
    cuuint64_t size[] = {7, 3}, stride[] = {12 * sizeof(int)};
    cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
    CHECK(encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, size, stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                 CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    load_tile<<<1, 1>>>(map);
    CHECK(cudaDeviceSynchronize());
}
