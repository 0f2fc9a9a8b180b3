/* A table of calls, each of which breaks one of OpenCL's rules or nearly does. A row prints its line, its sort, the
 * call's status, and the finding that `clforge check` must give for that line. Objects are not released. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include "pretend.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

cl_int last_status;
#define ROW(sort, kind, text, ...) (last_status = (__VA_ARGS__), printf("row\t%d\t%s\t%d\t%s\t%s\n", __LINE__, sort, last_status, kind, text))

/* Each of these four asks for a finding, and the next row must be its near miss. */

/* An error, whether or not the driver refuses the call. */
#define BREAKS(...) ROW("breaks", __VA_ARGS__)
/* An error if the driver refuses the call, as some driver must. */
#define REFUSED(...) ROW("refused", __VA_ARGS__)
/* A note if the driver refuses the call, as some driver must. */
#define PROBES(...) ROW("probes", __VA_ARGS__)
#define WARNS(...) ROW("warns", __VA_ARGS__)

/* These three are near misses: the closest call that keeps the rule of the row before. */

/* The call succeeds, and there is no finding. Many rules run only after a failure, so if the row before has failed, this
 * call first fails with the same status, and no rule may be blamed for that. */
#define NEARLY(...) ROW("nearly", "", "", (last_status ? (void)FAILING(last_status, __VA_ARGS__) : (void)0, __VA_ARGS__))
/* Only the success, for a rule whose sole evidence is the driver's refusal. */
#define ACCEPTED(...) ROW("accepted", "", "", __VA_ARGS__)
/* Only the failure, for a call that the real driver cannot make. */
#define UNEXPLAINED(...) ROW("unexplained", "", "", FAILING(__VA_ARGS__))

/* Any other call that succeeds, and has no finding. */
#define KEEPS(...) ROW("keeps", "", "", __VA_ARGS__)

/* The status of a call that takes `&status`. */
#define MAKE(call) ((void)(call), status)
#define SIZES(...) ((size_t[4]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL
#define SET(kernel, index, type, value) clSetKernelArg(kernel, index, sizeof(type), &(type){value})
#define LAUNCH(kernel, dimensions, global, local) clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, NO_EVENTS)
#define BUILD(program, options) clBuildProgram(program, 0, NULL, options, NULL, NULL)
/* The command has no status, so this one stands for a block that is not given. */
#define SHARED(...) (clSVMAlloc(context, __VA_ARGS__) ? CL_SUCCESS : CL_INVALID_VALUE)

static cl_platform_id platform;
static cl_device_id device;
static cl_context context, other_context;
static cl_command_queue queue;
cl_int status;
/* A row that makes one driver crash is left out there. */
static int is_pocl;
_Alignas(4096) char host[1 << 16];

static inline void *made(void *object) {
    if (!object) exit(3);
    return object;
}

static inline void start(void) {
    char name[256] = "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    clGetPlatformIDs(1, &platform, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
    is_pocl = strstr(name, "Portable") != NULL;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = made(clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    other_context = made(clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    queue = made(clCreateCommandQueue(context, device, 0, NULL));
}

static inline void finish(void) {
    clFinish(queue);
    puts("end");
}

static inline cl_ulong device_number(cl_device_info name) {
    cl_ulong number = 0;
    clGetDeviceInfo(device, name, sizeof number, &number, NULL);
    return number;
}

static inline cl_mem buffer_with(cl_mem_flags flags, size_t size) {
    return made(clCreateBuffer(context, flags, size, NULL, NULL));
}

static inline cl_mem image_with(cl_mem_flags flags, cl_channel_type type, size_t width, size_t height, size_t depth) {
    cl_image_desc description = {depth ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D, width, height, depth};
    return made(clCreateImage(context, flags, &(cl_image_format){CL_RGBA, type}, &description, NULL, NULL));
}

/* Memory that has this many bytes, and then 16 MiB that cannot be read. */
static inline char *fenced(size_t size) {
    char *start = mmap(NULL, size + (16 << 20), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start, size, PROT_READ | PROT_WRITE)) exit(5);
    return start;
}

static inline cl_program unbuilt(const char *source) {
    return made(clCreateProgramWithSource(context, 1, &source, NULL, NULL));
}

/* The options are not NULL, since PoCL would then declare the kernels' parameters without being asked. */
static inline cl_program built(const char *source, const char *options) {
    cl_program program = unbuilt(source);
    if (BUILD(program, options)) exit(4);
    return program;
}

static inline unsigned char *binary_of(cl_program program, size_t *size) {
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
    unsigned char *binary = made(malloc(*size));
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    return binary;
}

static inline cl_program loaded_from_binary_of(cl_program original) {
    size_t size = 0;
    const unsigned char *binary = binary_of(original, &size);
    return made(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL));
}

static inline cl_kernel kernel_of(cl_program program, const char *name) {
    return made(clCreateKernel(program, name, NULL));
}
