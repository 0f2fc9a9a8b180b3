/* A program for `clforge check`. With "clean" it does unusual things that are all allowed; with
 * "planted" it also makes the mistakes that are marked FAULT, and checks that each call is refused.
 * With "garbage" it crashes on a handle that points to no object. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) assert((call) == CL_SUCCESS)

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static atomic_int callbacks;

static cl_mem buffer_of(size_t size) { return clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL); }

static void release_at_exit(void) {
    OK(clReleaseKernel(kernel));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
}

static void on_complete(cl_event event, cl_int status, void *unused) {
    cl_command_type type;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    callbacks++;
}

static void allowed(void) {
    /* The kernel keeps its program alive, and a sub-buffer its buffer. */
    cl_program program;
    OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    OK(clRetainProgram(program));
    OK(clReleaseProgram(program));
    cl_mem whole = buffer_of(4096);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, NULL);
    OK(clReleaseMemObject(whole));
    size_t size;
    OK(clGetMemObjectInfo(whole, CL_MEM_SIZE, sizeof size, &size, NULL));
    OK(clReleaseMemObject(part));

    /* Addresses are used again, by objects of the same type and of others. */
    for (int round = 0; round < 200; round++) {
        cl_mem buffer = buffer_of(64);
        cl_event event;
        OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
        OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
        OK(clReleaseMemObject(buffer));
    }

    /* A callback gets an event that the program has released. */
    cl_event gate = clCreateUserEvent(context, NULL), marker;
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, on_complete, NULL));
    OK(clReleaseEvent(marker));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clReleaseEvent(gate));
    OK(clFinish(queue));
    while (!callbacks) {}

    clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 128, 0));
    OK(clRetainDevice(device));
}

static __attribute__((noinline)) void planted(void) {
    cl_mem leaked = buffer_of(12345); /* FAULT */
    OK(clRetainMemObject(leaked));
    assert(clSVMAlloc(context, CL_MEM_READ_WRITE, 4321, 0)); /* FAULT */
    void *block = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    cl_event event = clCreateUserEvent(context, NULL);
    cl_mem gone = buffer_of(777);
    OK(clSetKernelArg(kernel, 0, sizeof gone, &gone));
    OK(clSetUserEventStatus(event, CL_COMPLETE));
    OK(clReleaseMemObject(gone));
    OK(clReleaseEvent(event));
    clSVMFree(context, block);

    char byte;
    assert(clEnqueueReadBuffer(queue, gone, CL_TRUE, 0, 1, &byte, 0, NULL, NULL) == CL_INVALID_MEM_OBJECT); /* FAULT */
    assert(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL) == CL_INVALID_KERNEL_ARGS); /* FAULT */
    assert(clSetKernelArg(kernel, 0, sizeof gone, &gone) == CL_INVALID_MEM_OBJECT); /* FAULT */
    assert(clEnqueueBarrierWithWaitList(queue, 1, &event, NULL) == CL_INVALID_EVENT_WAIT_LIST); /* FAULT */
    assert(clReleaseMemObject(gone) == CL_INVALID_MEM_OBJECT); /* FAULT */
    clSVMFree(context, block); /* FAULT */
    assert(clFinish((cl_command_queue)context) == CL_INVALID_COMMAND_QUEUE); /* FAULT */
    assert(clFlush((cl_command_queue)device) == CL_INVALID_COMMAND_QUEUE); /* FAULT */
    assert(clEnqueueBarrierWithWaitList(queue, 1, &(cl_event){(cl_event)0xBAD0}, NULL) == CL_INVALID_EVENT_WAIT_LIST); /* FAULT */
}

/* Each call has something in a handle's place that is plainly no such object. */
static void confused(void) {
    cl_event event = clCreateUserEvent(context, NULL);
    void *block = memset(clSVMAlloc(context, 0, 64, 0), 0, 64);
    assert(clFinish((cl_command_queue)&queue) == CL_INVALID_COMMAND_QUEUE);
    assert(clWaitForEvents(1, (cl_event *)event) == CL_INVALID_EVENT);
    assert(clReleaseMemObject(block) == CL_INVALID_MEM_OBJECT);
    clSVMFree(context, block);
    OK(clSetUserEventStatus(event, CL_COMPLETE) | clReleaseEvent(event));
}

int main(int argc, char **argv) {
    atexit(release_at_exit);
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    context = clCreateContextFromType(properties, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, NULL);
    OK(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL));
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *source = "kernel void fill(global int *out) { *out = 1; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    OK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    OK(clReleaseProgram(program));
    if (!strcmp(argv[1], "planted")) planted();
    /* The loader takes the first word for a table of functions, and crashes. */
    if (!strcmp(argv[1], "garbage")) clFinish((cl_command_queue) & (void *){NULL});
    if (!strcmp(argv[1], "confused")) confused();
    /* PoCL gives a context together with this failure, and a program that then tries another type drops it. */
    if (!strcmp(argv[1], "probing")) clCreateContextFromType(properties, CL_DEVICE_TYPE_GPU, NULL, NULL, NULL);
    allowed();
    return 0;
}
