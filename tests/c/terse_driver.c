/* A driver that runs kernels, and refuses foreign ones by their address. Its slots for queries about objects are empty.
 * With HAS_EVENT_QUERIES set, those about events are there, and fail. It never frees an object. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch table;
static cl_icd_dispatch *platform = &table, *device = &table;
static void *last_kernel;

static cl_int list_one(void *handle, void **list, cl_uint *count) {
    if (list) *list = handle;
    if (count) *count = 1;
    return CL_SUCCESS;
}

static cl_int platforms(cl_uint room, void **list, cl_uint *count) { return list_one(&platform, list, count); }
static cl_int devices(void *of, cl_device_type type, cl_uint room, void **list, cl_uint *count) { return list_one(&device, list, count); }

static cl_int describe(void *of, cl_platform_info name, size_t room, char *text, size_t *size) {
    static const char answer[] = "OpenCL 1.2 cl_khr_icd";
    if (size) *size = sizeof answer;
    if (text) memcpy(text, answer, sizeof answer);
    return CL_SUCCESS;
}

static void *made(cl_int *status) {
    cl_icd_dispatch **object = malloc(sizeof *object);
    *object = &table;
    if (status) *status = CL_SUCCESS;
    return object;
}

static void *context(void *properties, cl_uint count, void *on, void *notify, void *data, cl_int *status) { return made(status); }
static void *queue(void *in, void *on, cl_bitfield flags, cl_int *status) { return made(status); }
static void *buffer(void *in, cl_mem_flags flags, size_t size, void *memory, cl_int *status) { return made(status); }
static void *program(void *in, cl_uint count, void *sources, void *lengths, cl_int *status) { return made(status); }
static void *kernel(void *of, char *name, cl_int *status) { return last_kernel = made(status); }
static cl_int succeed(void) { return CL_SUCCESS; }
static cl_int refuse(void) { return CL_INVALID_VALUE; }

static cl_int build(void *built, cl_uint count, void *on, char *options, void (*notify)(void *, void *), void *data) {
    if (notify) notify(built, data);
    return CL_SUCCESS;
}

static void *link_programs(void *in, cl_uint count, void *on, char *options, cl_uint inputs, void *programs,
                           void (*notify)(void *, void *), void *data, cl_int *status) {
    void *linked = made(status);
    build(linked, count, on, options, notify, data);
    return linked;
}

static cl_int launch(void *in, void *launched, cl_uint dimensions, void *offset, void *global, void *local, cl_uint waits,
                     void *wait_list, void **event) {
    if (event) *event = made(NULL);
    return launched == last_kernel ? CL_SUCCESS : CL_INVALID_KERNEL;
}

#define FILL(command, function) table.command = (void *)function

void *clGetExtensionFunctionAddress(const char *name) {
    FILL(clGetPlatformInfo, describe), FILL(clGetDeviceIDs, devices), FILL(clCreateContext, context);
    FILL(clCreateCommandQueue, queue), FILL(clCreateProgramWithSource, program), FILL(clCreateKernel, kernel);
    FILL(clEnqueueNDRangeKernel, launch), FILL(clEnqueueFillImage, refuse), FILL(clBuildProgram, build);
    FILL(clFinish, succeed), FILL(clReleaseEvent, succeed), FILL(clReleaseKernel, succeed), FILL(clReleaseProgram, succeed);
    FILL(clReleaseCommandQueue, succeed), FILL(clReleaseContext, succeed), FILL(clLinkProgram, link_programs);
    FILL(clCreateBuffer, buffer), FILL(clReleaseMemObject, succeed);
    if (getenv("HAS_EVENT_QUERIES")) FILL(clGetEventInfo, refuse), FILL(clGetEventProfilingInfo, refuse);
    if (!strcmp(name, "clGetPlatformInfo")) return describe;
    return !strcmp(name, "clIcdGetPlatformIDsKHR") ? platforms : NULL;
}
