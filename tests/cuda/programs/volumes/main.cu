// The calls that take or return a struct by value: 3-D memory, arrays, layers, cubes and mipmaps.
#include "../check.h"

__global__ void sample(cudaTextureObject_t volume, cudaTextureObject_t cube, cudaTextureObject_t levels) {
    printf("%g %g\n", tex3D<float>(volume, 1.5f, 1.0f, 1.5f), tex3D<float>(volume, 3.5f, 2.5f, 0.5f));
    printf("%g %g\n", texCubemap<float>(cube, 1, 0, 0), texCubemap<float>(cube, 0, 0, -1));
    printf("%g\n", tex2DLod<float>(levels, 0.5f, 0.5f, 1));
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling) {
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static void upload(cudaArray_t array, cudaPitchedPtr from, cudaExtent extent) {
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = from, copy.dstArray = array, copy.extent = extent, copy.kind = cudaMemcpyDefault;
    CHECK(cudaMemcpy3D(&copy));
}

int main() {
    float values[24];
    for (int i = 0; i < 24; i++) values[i] = i + 1;
    cudaPitchedPtr box;
    CHECK(cudaMalloc3D(&box, make_cudaExtent(16, 3, 2)));
    std::printf("pitch %zu, %zu by %zu\n", box.pitch, box.xsize, box.ysize);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(values, 16, 4, 3), copy.dstPtr = box;
    copy.extent = make_cudaExtent(16, 3, 2), copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3DAsync(&copy, 0));
    CHECK(cudaMemset3DAsync(box, 0, make_cudaExtent(8, 1, 2), 0));

    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t volume, cube, level;
    cudaMipmappedArray_t mipmap;
    CHECK(cudaMalloc3DArray(&volume, &format, make_cudaExtent(4, 3, 2)));
    CHECK(cudaMalloc3DArray(&cube, &format, make_cudaExtent(1, 1, 6), cudaArrayCubemap));
    CHECK(cudaMallocMipmappedArray(&mipmap, &format, make_cudaExtent(2, 2, 0), 9));
    CHECK(cudaGetMipmappedArrayLevel(&level, mipmap, 1));
    upload(volume, box, make_cudaExtent(4, 3, 2));
    upload(cube, make_cudaPitchedPtr(values, 4, 1, 1), make_cudaExtent(1, 1, 6));
    upload(level, make_cudaPitchedPtr(values + 20, 4, 1, 1), make_cudaExtent(1, 1, 1));

    cudaResourceDesc resource = {};
    cudaTextureDesc linear = {}, normalised = {};
    linear.filterMode = cudaFilterModeLinear;
    normalised.normalizedCoords = 1, normalised.maxMipmapLevelClamp = 1;
    resource.res.array.array = volume;
    cudaTextureObject_t first = texture_of(resource, linear);
    resource.res.array.array = cube;
    cudaTextureObject_t second = texture_of(resource, normalised);
    resource.resType = cudaResourceTypeMipmappedArray, resource.res.mipmap.mipmap = mipmap;
    sample<<<1, 1>>>(first, second, texture_of(resource, normalised));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFreeMipmappedArray(mipmap));
}
