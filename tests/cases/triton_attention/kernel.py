# Triton's causal attention with an online softmax. K and V come through a cp.async pipeline, and the
# probabilities feed the second wgmma from registers.
import re
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def attention(q, k, v, out, length, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    feature = tl.arange(0, WIDTH)
    place = head + row[:, None] * WIDTH + feature[None, :]
    queries = tl.load(q + place)
    peak = tl.full((ROWS,), float("-inf"), tl.float32)
    mass = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * ROWS, KEYS):
        key = start + tl.arange(0, KEYS)
        source = head + key[:, None] * WIDTH + feature[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + source))) * scale
        scores = tl.where(row[:, None] >= key[None, :], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + source), total * decay[:, None])
        peak = new_peak
    tl.store(out + place, (total / mass[:, None]).to(tl.float16))


def portable(ptx: str) -> str:
    """Drop the build machine's paths, which are in .file lines and in DWARF."""
    ptx = re.sub(r'(\.file\s+\d+\s+)"(?:[^"]*/)?([^"]*)"', r'\1"\2"', ptx)
    return ptx.partition("\t.section")[0]


signature = {"q": "*fp16", "k": "*fp16", "v": "*fp16", "out": "*fp16", "length": "i32", "scale": "fp32"}
aligned = {(i,): [["tt.divisibility", 16]] for i in range(5)}
source = ASTSource(attention, signature, {"ROWS": 64, "KEYS": 32, "WIDTH": 32}, aligned)
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 4, "num_stages": 3})
Path(__file__).with_name("triton-sm90.ptx").write_text(portable(compiled.asm["ptx"]))
print(f"shared = {compiled.metadata.shared}")
