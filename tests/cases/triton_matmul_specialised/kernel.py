# Triton's matmul with TMA and warp specialisation: one warpgroup loads, and two multiply and store.
# The kernel makes its own tensor maps, in scratch memory, with tensormap.replace.
import re
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [ROWS, DEPTH])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [COLUMNS, DEPTH])
    product = tl.make_tensor_descriptor(c, [m, n], [n, 1], [ROWS, COLUMNS])
    across = tl.cdiv(n, COLUMNS)
    for tile in tl.range(tl.program_id(0), tl.cdiv(m, ROWS) * across, tl.num_programs(0), warp_specialize=True):
        row, column = tile // across * ROWS, tile % across * COLUMNS
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for step in range(tl.cdiv(k, DEPTH)):
            rows = left.load([row, step * DEPTH])
            columns = right.load([column, step * DEPTH])
            total = tl.dot(rows, columns.T, total)
        product.store([row, column], total.to(tl.float16))


def portable(ptx: str) -> str:
    """Drop the build machine's paths, which are in .file lines and in DWARF."""
    ptx = re.sub(r'(\.file\s+\d+\s+)"(?:[^"]*/)?([^"]*)"', r'\1"\2"', ptx)
    return ptx.partition("\t.section")[0]


signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "m": "i32", "n": "i32", "k": "i32"}
aligned = {(i,): [["tt.divisibility", 16]] for i in range(6)}
source = ASTSource(matmul, signature, {"ROWS": 128, "COLUMNS": 64, "DEPTH": 32}, aligned)
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 4, "num_stages": 3})
Path(__file__).with_name("triton-sm90.ptx").write_text(portable(compiled.asm["ptx"]))
print(f"shared = {compiled.metadata.shared}, scratch = {compiled.metadata.global_scratch_size}")
