// Small, ordinary kernels, which show the rewrites of ptxas that the model must allow for.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "timer.cuh"

#include "kernels/arithmetic.cuh"
#include "kernels/global_memory.cuh"
#include "kernels/shared_memory.cuh"
#include "kernels/barriers.cuh"
#include "kernels/divergence.cuh"
#include "kernels/warps.cuh"
#include "kernels/atomics.cuh"
