// A texture reference as a device array, which a launch file can fill by its name.
template <class T, int Dimensions = 1, int ReadMode = 0> struct ptxray_texture {
    static_assert(ReadMode == 0, "ptxray supplies only cudaReadModeElementType texture references");
    T texels[65536];
};
#define texture __device__ ptxray_texture

__device__ inline int ptxray_texel(float at, int size) { return at < 0 ? 0 : at < size ? (int)at : size - 1; }

template <class T, int D> __device__ T tex1Dfetch(const ptxray_texture<T, D>& t, int i) {
    return (unsigned)i < 65536 ? t.texels[i] : T();
}
template <class T, int D> __device__ T tex1D(const ptxray_texture<T, D>& t, float x) {
    return t.texels[ptxray_texel(x, 65536)];
}
template <class T, int D> __device__ T tex2D(const ptxray_texture<T, D>& t, float x, float y) {
    return t.texels[ptxray_texel(y, 256) * 256 + ptxray_texel(x, 256)];
}
template <class T, int D> __device__ T tex3D(const ptxray_texture<T, D>& t, float x, float y, float z) {
    return t.texels[(ptxray_texel(z, 16) * 16 + ptxray_texel(y, 16)) * 256 + ptxray_texel(x, 256)];
}
