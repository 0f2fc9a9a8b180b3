/* Runs behind the layer `faulting_device`, under which every read fails. Its argument names the case. */
#include "device.h"

CASE(late_failure) {
    for (int round = 0; round < 40; round++) launch(first, "fill", a, NULL, NULL, NULL);
    launch(first, "peek", a, NULL, NULL, NULL);
    assert(clEnqueueReadBuffer(first, a, CL_TRUE, 0, SIZE, host, 0, NULL, NULL) == CL_OUT_OF_RESOURCES);
}

static void print(const char *message, const void *details, size_t size, void *prefix) {
    printf("%s: %s\n", (char *)prefix, message);
}

CASE(own_callback) {
    static char prefix[] = "mine";
    OK(clReleaseContext(clCreateContext(NULL, 1, &device, print, prefix, NULL)));
}

CASE(early_failure) {
    assert(clEnqueueReadBuffer(first, a, CL_TRUE, 0, SIZE, host, 0, NULL, NULL) == CL_OUT_OF_RESOURCES);
}

CASE(compiler_crash) { clCompileProgram(program, 0, NULL, "-I My Kernels", 0, NULL, NULL, NULL, NULL); }

CASE(unseen_function) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    cl_int (*retain)(cl_mem) = clGetExtensionFunctionAddressForPlatform(platform, "clRetainMemObjectACME");
    OK(retain(a));
    OK(clReleaseMemObject(a));
    /* Such a function could free it too. */
    assert(clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0));
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "own_callback")) return run_all((void (*const[])(void)){own_callback, late_failure, NULL});
    CHOOSE(late_failure); CHOOSE(early_failure); CHOOSE(compiler_crash); CHOOSE(unseen_function);
    return 2;
}
