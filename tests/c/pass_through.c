/* A layer of the first revision: it has only clInitLayer. It passes clSetKernelArg on, and with
 * -DLOG it also reports each clGetPlatformIDs as it returns. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>
#include <string.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch table;

static cl_int set_kernel_arg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    return next->clSetKernelArg(kernel, index, size, value);
}

#ifdef LOG
static cl_int get_platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *total) {
    cl_int status = next->clGetPlatformIDs(room, platforms, total);
    fputs("C layer\n", stderr);
    return status;
}
#endif

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size) *size = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *target, cl_uint *slots_ret, const cl_icd_dispatch **table_ret) {
    cl_uint ours = sizeof table / sizeof(void *);
    next = target;
    table.clSetKernelArg = set_kernel_arg;
#ifdef LOG
    table.clGetPlatformIDs = get_platform_ids;
#endif
    *slots_ret = slots < ours ? slots : ours;
    *table_ret = &table;
    return CL_SUCCESS;
}
