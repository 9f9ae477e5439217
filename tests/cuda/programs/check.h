#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                \
    if (int status = (call)) {                                     \
        std::printf("line %d: error %d\n", __LINE__, status);      \
        std::exit(1);                                              \
    }
