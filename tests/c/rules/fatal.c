/* Mistakes that end the process inside the driver. The first argument names one. With a second, the call is its near miss,
 * and the driver dies all the same. Where a crash depends on timing, or on what happens to lie in memory, it is pretended. */
#include "table.h"

#define IS(name) !strcmp(arguments[1], name)

int main(int count, char **arguments) {
    int is_right = count > 2;
    start();
    cl_program program = built("kernel void stage(local int* scratch) { *scratch = 1; }", "");
    cl_kernel kernel = kernel_of(program, "stage");
    if (IS("local_memory")) {
        clSetKernelArg(kernel, 0, (is_right ? 1 : 64) * device_number(CL_DEVICE_LOCAL_MEM_SIZE), NULL);
        CRASHING(LAUNCH(kernel, 1, SIZES(1), NULL));
    } else if (IS("local_size")) {
        clSetKernelArg(kernel, 0, 4, NULL);
        if (is_right) CRASHING(LAUNCH(kernel, 1, SIZES(8), SIZES(8)));
        LAUNCH(kernel, 1, SIZES(8), (size_t *)8);
    } else if (IS("damaged_binary")) {
        if (is_right) CRASHING(clCreateProgramWithSource(context, 1, (const char *[]){host}, SIZES(64), NULL));
        CRASHING(clCreateProgramWithBinary(context, 1, &device, SIZES(64), (const unsigned char *[]){(void *)host}, NULL, NULL));
    } else if (IS("build_of_binary")) {
        cl_program other = is_right ? unbuilt("") : loaded_from_binary_of(program);
        CRASHING(BUILD(other, ""));
    } else if (IS("room_for_binary")) {
        memset(host, 'x', 8);
        if (is_right) CRASHING(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), (void *[]){host}, NULL));
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof host, host, NULL);
    } else if (IS("mipmaps")) {
        cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, 4, 4, .num_mip_levels = is_right ? 0 : 2};
        CRASHING(clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &description, NULL, NULL));
    } else if (IS("undeclared_number")) {
        cl_mem buffer = buffer_with(0, 4);
        TEXT_ANSWER(CL_KERNEL_ARG_TYPE_NAME, "");
        CRASHING(SET(kernel, 0, cl_mem, is_right ? buffer : (cl_mem)22));
    }
    finish();
}
