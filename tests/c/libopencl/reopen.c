/* Opens a library, calls it and closes it, over and over. Then it prints the sum of clFinish's answers. */
#include "mock.h"
#ifdef _WIN32
#include <windows.h>
#define dlopen(name, flags) LoadLibraryA(name)
#define dlsym(library, name) (void *)GetProcAddress(library, name)
#define dlclose(library) !FreeLibrary(library)
#define dlerror() "failed"
#else
#include <dlfcn.h>
#endif

int main(int argc, char **argv) {
    int sum = 0;
    for (int round = 0; round < 20; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) return puts(dlerror()), 1;
        int32_t (*list)(uint32_t, word *, word) = dlsym(library, "clGetPlatformIDs");
        int32_t (*finish)(word) = dlsym(library, "clFinish");
        word platform;
        /* The first rounds close a library that has not started. */
        if (round >= 17) sum += list(1, &platform, 0) ?: finish(platform);
        if (dlclose(library)) return puts(dlerror()), 1;
    }
    printf("%d\n", sum);
    return 0;
}
