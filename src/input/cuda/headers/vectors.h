// Arithmetic on CUDA's vector types. All are templates, so a definition of the user's own wins.
template <class V> struct ptxray_vector {};
#define PTXRAY_FN __host__ __device__ inline
#define PTXRAY_VECTOR(T, V, N)                                                            \
    template <> struct ptxray_vector<V> { typedef T scalar; enum { size = N }; };         \
    template <class = void> PTXRAY_FN V make_##V(T s) { return ptxray_splat<V>(s); }      \
    template <class W, class = typename ptxray_vector<W>::scalar>                         \
    PTXRAY_FN V make_##V(W w, T rest = 0) { return ptxray_resize<V>(w, rest); }
#define PTXRAY_GENERIC template <class V, class T = typename ptxray_vector<V>::scalar> PTXRAY_FN
#define PTXRAY_SCALAR typename ptxray_vector<V>::scalar
#define PTXRAY_EACH(value)                                                                \
    V r;                                                                                  \
    for (int i = 0; i < ptxray_vector<V>::size; ++i) (&r.x)[i] = value;                   \
    return r

PTXRAY_GENERIC V ptxray_splat(PTXRAY_SCALAR s) { PTXRAY_EACH(s); }
template <class V, class W> PTXRAY_FN V ptxray_resize(W w, PTXRAY_SCALAR rest) {
    PTXRAY_EACH(i < ptxray_vector<W>::size ? (PTXRAY_SCALAR)(&w.x)[i] : rest);
}

PTXRAY_VECTOR(float, float2, 2) PTXRAY_VECTOR(float, float3, 3) PTXRAY_VECTOR(float, float4, 4)
PTXRAY_VECTOR(int, int2, 2) PTXRAY_VECTOR(int, int3, 3) PTXRAY_VECTOR(int, int4, 4)
PTXRAY_VECTOR(unsigned, uint2, 2) PTXRAY_VECTOR(unsigned, uint3, 3) PTXRAY_VECTOR(unsigned, uint4, 4)

#define PTXRAY_OPERATOR(op)                                                               \
    PTXRAY_GENERIC V operator op(V a, V b) { PTXRAY_EACH((&a.x)[i] op (&b.x)[i]); }       \
    PTXRAY_GENERIC V operator op(V a, PTXRAY_SCALAR b) { PTXRAY_EACH((&a.x)[i] op b); }   \
    PTXRAY_GENERIC V operator op(PTXRAY_SCALAR a, V b) { PTXRAY_EACH(a op (&b.x)[i]); }   \
    PTXRAY_GENERIC V& operator op##=(V& a, V b) { return a = a op b; }                    \
    PTXRAY_GENERIC V& operator op##=(V& a, PTXRAY_SCALAR b) { return a = a op b; }
PTXRAY_OPERATOR(+) PTXRAY_OPERATOR(-) PTXRAY_OPERATOR(*) PTXRAY_OPERATOR(/)
PTXRAY_GENERIC V operator-(V a) { PTXRAY_EACH(-(&a.x)[i]); }

PTXRAY_GENERIC V fminf(V a, V b) { PTXRAY_EACH(fminf((&a.x)[i], (&b.x)[i])); }
PTXRAY_GENERIC V fmaxf(V a, V b) { PTXRAY_EACH(fmaxf((&a.x)[i], (&b.x)[i])); }
PTXRAY_GENERIC V min(V a, V b) { PTXRAY_EACH(min((&a.x)[i], (&b.x)[i])); }
PTXRAY_GENERIC V max(V a, V b) { PTXRAY_EACH(max((&a.x)[i], (&b.x)[i])); }
PTXRAY_GENERIC V fabs(V a) { PTXRAY_EACH(fabsf((&a.x)[i])); }
PTXRAY_GENERIC V floorf(V a) { PTXRAY_EACH(floorf((&a.x)[i])); }

PTXRAY_GENERIC T dot(V a, V b) {
    T sum = a.x * b.x;
    for (int i = 1; i < ptxray_vector<V>::size; ++i) sum += (&a.x)[i] * (&b.x)[i];
    return sum;
}
PTXRAY_GENERIC T length(V a) { return sqrtf(dot(a, a)); }
PTXRAY_GENERIC V normalize(V a) { return a * rsqrtf(dot(a, a)); }
PTXRAY_GENERIC V reflect(V ray, V normal) { return ray - normal * (2 * dot(normal, ray)); }
PTXRAY_GENERIC V cross(V a, V b) {
    return V{a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <class V> PTXRAY_FN V lerp(V from, V to, float part) { return from + (to - from) * part; }

template <class T, class = decltype(T() < T())> PTXRAY_FN T clamp(T x, decltype(x) low, decltype(x) high) {
    return x < low ? low : high < x ? high : x;
}
PTXRAY_GENERIC V clamp(V a, PTXRAY_SCALAR low, PTXRAY_SCALAR high) { PTXRAY_EACH(clamp((&a.x)[i], low, high)); }
PTXRAY_GENERIC V clamp(V a, V low, V high) { PTXRAY_EACH(clamp((&a.x)[i], (&low.x)[i], (&high.x)[i])); }
