/* A library that does not link libOpenCL, and whose destructor calls it after libOpenCL's own has run. */
#include "mock.h"

int32_t clGetPlatformIDs(uint32_t, word *, word), clFinish(word);

__attribute__((destructor)) static void late(void) {
    word platform;
    printf("late %d\n", clGetPlatformIDs(1, &platform, 0) ?: clFinish(platform));
}
