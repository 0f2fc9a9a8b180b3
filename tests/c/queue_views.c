/* Prints all that a program can see of profiling, on queues made in each way. It must print the
 * same under `clforge profile`. Each queue runs "fill" 100 times, and moves its buffer once each way. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <assert.h>
#include <stdio.h>

#define OK(call) assert((call) == CL_SUCCESS)

static void view(cl_command_queue queue, cl_kernel kernel, cl_mem buffer) {
    cl_queue_properties flags = 0, list[8] = {0};
    size_t size = 0;
    printf("flags %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    printf(" short %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 1, list, NULL));
    printf(" list %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    printf(" = %lx, %zu: %lx %lx %lx", flags, size, list[0], list[1], list[2]);

    int value = 0;
    cl_event event;
    cl_ulong time;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    for (int launch = 0; launch < 100; launch++)
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, launch ? NULL : &event));
    printf(" refused %d", clEnqueueNDRangeKernel(queue, kernel, 9, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
    printf(" times %d", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, sizeof value, 0, NULL, NULL, NULL);
    printf(" result %d\n", *mapped);
    OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    OK(clFinish(queue));
    OK(clReleaseEvent(event));
    OK(clReleaseCommandQueue(queue));
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const char *source = "kernel void fill(global int *out) { *out = 7; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "fill", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), NULL, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

    cl_queue_properties empty[] = {0}, plain[] = {CL_QUEUE_PROPERTIES, 0, 0}, unknown[] = {0x7777, 1, 0};
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    view(clCreateCommandQueue(context, device, 0, NULL), kernel, buffer);
    view(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL), kernel, buffer);
    cl_queue_properties *lists[] = {NULL, empty, plain, timed};
    for (int i = 0; i < 4; i++) view(clCreateCommandQueueWithProperties(context, device, lists[i], NULL), kernel, buffer);
    cl_int status;
    clCreateCommandQueueWithProperties(context, device, unknown, &status);
    printf("unknown property %d\n", status);
    return 0;
}
