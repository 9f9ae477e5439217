// Holds facts.h against the headers of CUDA 12.2 or later on the include path: it compiles only if they agree.
// When run, it lists the names that this version of the headers lacks.
#define __CUDA_API_VERSION_INTERNAL  // declares the older forms of functions too
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <cstddef>
#include <cstdio>
#include <type_traits>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fatbinary_section.h>
#define __CUDA_INTERNAL_COMPILATION__  // and the calls that nvcc generates
#define __COMMON_FUNCTIONS_H__  // but not the maths that comes with them
#include <crt/host_runtime.h>

template <size_t BYTES> struct Value {
    template <class T> static constexpr bool suits() { return sizeof(T) == BYTES; }
};
template <size_t BYTES> struct Pointer {
    template <class T> static constexpr bool suits() { return sizeof(*T()) == BYTES; }
};

// `::name` finds these only where the headers declare no such name.
struct Absent {};
namespace fallback {
#define CALL(name, ...) Absent name;
#define CONSTANT(name, value) Absent name;
#define EQUAL(expression, value)
#include "facts.h"
#undef CALL
#undef CONSTANT
#undef EQUAL
}
using namespace fallback;

template <class... Shapes, class Result, class... Parameters> constexpr bool takes(Result (*)(Parameters...)) {
    return (Shapes::template suits<Parameters>() && ...);
}
template <class... Shapes> constexpr bool takes(Absent*) { return true; }
constexpr bool is(long long constant, long long value) { return constant == value; }
constexpr bool is(const Absent&, long long) { return true; }

int main() {
#define NOTE(name) if (std::is_same_v<decltype(::name), Absent>) std::puts(#name);
#define CALL(name, ...) static_assert(takes<__VA_ARGS__>(&::name)); NOTE(name)
#define CONSTANT(name, value) static_assert(is(::name, value)); NOTE(name)
#define EQUAL(expression, value) static_assert((expression) == value);
#include "facts.h"
}
