// CUTLASS's sm_90 GEMM: a producer warp multicasts tiles with TMA across a cluster of two blocks,
// and two warpgroups multiply them. `params` in launch.toml is what `to_underlying_arguments` gives.
#include <cutlass/cutlass.h>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class In, class LayoutB, class Out, class Tile, class Cluster, class Main, class After,
          class Stages = cutlass::gemm::collective::StageCount<3>>
struct Gemm {
    static constexpr int IN = 16 / sizeof(In), OUT = 16 / sizeof(Out);
    using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
        cutlass::epilogue::collective::EpilogueTileAuto, float, float, Out, RowMajor, OUT, Out, RowMajor, OUT,
        After>::CollectiveOp;
    using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, In, RowMajor, IN, In, LayoutB, IN, float, Tile, Cluster,
        Stages, Main>::CollectiveOp;
    using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>;
};

using Cooperative = Gemm<half_t, ColumnMajor, half_t, Shape<_128, _64, _32>, Shape<_2, _1, _1>,
                         cutlass::gemm::KernelTmaWarpSpecializedCooperative,
                         cutlass::epilogue::TmaWarpSpecializedCooperative>::Kernel;

extern "C" __global__ void __launch_bounds__(Cooperative::MaxThreadsPerBlock, 1)
gemm(const __grid_constant__ Cooperative::Params params) {
    extern __shared__ char shared[];
    Cooperative{}(params, shared);
}
