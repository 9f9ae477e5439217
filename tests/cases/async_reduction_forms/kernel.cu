// Every operation and type of a bulk reduction to global memory. Block N runs form N on its own 512 bytes.
#define FORM(TEXT) \
    if (blockIdx.x == form++) asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group." TEXT " [%0], [%1], 512;" ::"l"(to), "r"(from) : "memory")
#define BOTH_ENDS(TYPE) FORM("min." TYPE); FORM("max." TYPE)

// `mask` clears exponent bits to make subnormal numbers, and `set` makes infinities and NaNs.
extern "C" __global__ void reduce(uint4* sums, const uint4* operands, unsigned long long mask, unsigned long long set) {
    __shared__ ulonglong2 tile[32];
    unsigned form = 0, me = threadIdx.x, from = (unsigned)__cvta_generic_to_shared(tile);
    ulonglong2* to = (ulonglong2*)sums + 32 * blockIdx.x;
    ulonglong2 operand = ((const ulonglong2*)operands)[me], old = to[me];
    tile[me] = {operand.x & mask | set, operand.y & mask};
    to[me] = {old.x & mask | (me % 2 ? set : 0), old.y & mask | (me % 2 ? 0 : set)};
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncwarp();
    FORM("add.u32");  // by every lane
    if (me != 0) form = 1000;
    FORM("add.u32"); FORM("add.s32"); FORM("add.u64"); FORM("add.f32"); FORM("add.f64");
    FORM("add.noftz.f16"); FORM("add.noftz.bf16");
    BOTH_ENDS("u32"); BOTH_ENDS("s32"); BOTH_ENDS("u64"); BOTH_ENDS("s64"); BOTH_ENDS("f16"); BOTH_ENDS("bf16");
    FORM("inc.u32"); FORM("dec.u32");
    FORM("and.b32"); FORM("or.b32"); FORM("xor.b32"); FORM("and.b64"); FORM("or.b64"); FORM("xor.b64");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
