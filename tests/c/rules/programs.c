/* Programs, their builds and their binaries. */
#include "table.h"

#define LOAD(size, bytes) clCreateProgramWithBinary(context, 1, &device, SIZES(size), (const unsigned char *[]){bytes}, NULL, &status)

static const char *source = "kernel void blur(global int* out) { *out = 1; } kernel void sharpen(global int* out) { *out = 2; }";

static void CL_CALLBACK ignore(cl_program program, void *data) {}

static void builds(void) {
    BREAKS("list-count", "count is 0", MAKE(clCreateProgramWithSource(context, 0, &source, NULL, &status)));
    NEARLY(MAKE(clCreateProgramWithSource(context, 1, &source, NULL, &status)));
    BREAKS("null-argument", "strings[1] is NULL", MAKE(clCreateProgramWithSource(context, 2, (const char *[]){source, NULL}, NULL, &status)));
    NEARLY(MAKE(clCreateProgramWithSource(context, 2, (const char *[]){source, ""}, NULL, &status)));
    cl_program program = unbuilt(source), faulty = unbuilt("kernel void f(global int* out) { *out = misspelt; }");
    cl_program ready = built(source, "");
    REFUSED("program-state", "has had no successful clBuildProgram", MAKE(clCreateKernel(program, "blur", &status)));
    NEARLY(MAKE(clCreateKernel(ready, "blur", &status)));
    BREAKS("list-count", "device_list is NULL, but num_devices is 1", clBuildProgram(program, 1, NULL, "", NULL, NULL));
    NEARLY(clBuildProgram(program, 1, &device, "", NULL, NULL));
    REFUSED("build-options", "the word `Files/include` is no option. It follows `-I /opt/Program`, so it is probably the rest of that path", BUILD(unbuilt(source), "-I /opt/Program Files/include -D N=8"));
    NEARLY(BUILD(unbuilt(source), "-I /opt/Program -I Files/include -D N=8"));
    REFUSED("build-options", "the rest of that definition", BUILD(unbuilt(source), "-DTYPE=unsigned int"));
    NEARLY(BUILD(unbuilt(source), "-DTYPE=uint"));
    PROBES("failed-build", "does not take the options `-cl-no-such-thing`", BUILD(unbuilt(source), "-cl-no-such-thing"));
    ACCEPTED(BUILD(unbuilt(source), "-cl-mad-enable"));
    PROBES("failed-build", "undeclared identifier 'misspelt'", BUILD(faulty, "-I /opt -D N=8"));
    ACCEPTED(BUILD(unbuilt("kernel void f(global int* out) { *out = N; }"), "-I /opt -D N=8"));
    REFUSED("program-state", "has failed to build for device#1\\nthe build log", MAKE(clCreateKernel(faulty, "f", &status)));
    NEARLY(MAKE(clCreateKernel(program, "blur", &status)));
    REFUSED("kernel-name", "no kernel `Blurr`; there is `blur`\\nits kernels are: ", MAKE(clCreateKernel(program, "Blurr", &status)));
    NEARLY(MAKE(clCreateKernel(program, "sharpen", &status)));
    REFUSED("too-little-room", "has 2 kernels, but there is room for 1", clCreateKernelsInProgram(program, 1, (cl_kernel *)host, NULL));
    NEARLY(clCreateKernelsInProgram(program, 2, (cl_kernel *)host, NULL));
    REFUSED("program-state", "while a kernel of it exists", BUILD(program, ""));
    ACCEPTED(BUILD(built(source, ""), ""));
    REFUSED("refused", "destructors for program-scope variables", clSetProgramReleaseCallback(program, ignore, NULL));
    UNEXPLAINED(CL_INVALID_VALUE, clSetProgramReleaseCallback(program, ignore, NULL));

    char noisy[4096] = "";
    for (int line = 0; line < 120; line++) strcat(noisy, "#warning noise\n");
    PROBES("failed-build", "undeclared identifier 'late'", BUILD(unbuilt(strcat(noisy, "void f(void) { late = 1; }")), ""));
    ACCEPTED(BUILD(unbuilt("void f(void) {}"), ""));
    PROBES("failed-build", "the whole source is `kernels/blur.cl`", BUILD(unbuilt("kernels/blur.cl"), ""));
    NEARLY(BUILD(unbuilt("void f(void) {}"), ""));
    PROBES("failed-build", "line 2 of the source has bytes that are no text", BUILD(unbuilt("kernel void f(int n) {}\n\xCD\xCD"), ""));
    NEARLY(BUILD(unbuilt("kernel void f(int n) {}\n/* \xCD\xCD */"), ""));
    cl_program joined = built("// Blurs. kernel void blur(int size) {}", "");
    REFUSED("kernel-name", "a function of that name in a comment", MAKE(clCreateKernel(joined, "blur", &status)));
    NEARLY(MAKE(clCreateKernel(program, "blur", &status)));
    cl_program plain = built("void blur(int size) {} kernel void other(int size) {}", ""), empty = built(" ", "");
    REFUSED("kernel-name", "a function of that name, which lacks `kernel`", MAKE(clCreateKernel(plain, "blur", &status)));
    NEARLY(MAKE(clCreateKernel(plain, "other", &status)));
    REFUSED("kernel-name", "the program has no kernels", MAKE(clCreateKernel(empty, "blur", &status)));
    NEARLY(MAKE(clCreateKernel(program, "blur", &status)));

    cl_program compiled = unbuilt(source), fresh = unbuilt(source), linked;
    KEEPS(clCompileProgram(compiled, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    KEEPS(MAKE(linked = clLinkProgram(context, 0, NULL, "", 1, &compiled, NULL, NULL, &status)));
    cl_kernel of_linked = kernel_of(linked, "blur");
    BREAKS("number-for-object", "(global int* out) takes a buffer, and 22 is no", SET(of_linked, 0, cl_ulong, 22));
    NEARLY(SET(of_linked, 0, cl_mem, buffer_with(0, 4)));
    KEEPS(LAUNCH(of_linked, 1, SIZES(1), NULL));
    REFUSED("program-state", "is not yet linked", MAKE(clCreateKernel(compiled, "blur", &status)));
    NEARLY(MAKE(clCreateKernel(linked, "blur", &status)));
    if (!is_pocl) REFUSED("program-state", "can be linked", MAKE(clLinkProgram(context, 1, &device, "", 2, (cl_program[]){compiled, fresh}, NULL, NULL, &status)));
    if (!is_pocl) NEARLY(MAKE(clLinkProgram(context, 1, &device, "", 1, &compiled, NULL, NULL, &status)));
    REFUSED("program-state", "can be linked", MAKE(clLinkProgram(context, 1, &device, "", 1, &fresh, NULL, NULL, &status)));
    NEARLY(MAKE(clLinkProgram(context, 1, &device, "", 1, &compiled, NULL, NULL, &status)));
    REFUSED("program-state", "is CL_PROGRAM_BINARY_TYPE_EXECUTABLE, but only", MAKE(clLinkProgram(context, 0, NULL, "", 1, &ready, NULL, NULL, &status)));
    NEARLY(MAKE(clLinkProgram(context, 0, NULL, "", 1, &compiled, NULL, NULL, &status)));
    REFUSED("kernel-name", "no device has a built-in kernel `blur`", MAKE(clCreateProgramWithBuiltInKernels(context, 1, &device, "blur", &status)));
    TEXT_ANSWER(CL_DEVICE_BUILT_IN_KERNELS, "sharpen;blur");
    UNEXPLAINED(CL_INVALID_VALUE, MAKE(clCreateProgramWithBuiltInKernels(context, 1, &device, "blur", &status)));
    stop_pretending();
}

static void binaries(void) {
    cl_program original = built(source, ""), loaded;
    size_t size = 0;
    unsigned char *binary = binary_of(original, &size);
    cl_uint module[16] = {0x07230203, 0x10000};
    KEEPS(MAKE(loaded = LOAD(size, binary)));
    REFUSED("program-state", "which even a binary needs", MAKE(clCreateKernel(loaded, "blur", &status)));
    BUILD(loaded, "");
    NEARLY(MAKE(clCreateKernel(loaded, "blur", &status)));
    cl_kernel undeclared = kernel_of(loaded, "blur"), complete = kernel_of(loaded, "blur");
    cl_mem buffer = buffer_with(0, 4);
    /* PoCL keeps the parameters in a binary, and Intel's runtime does not. */
    if (is_pocl) BREAKS("number-for-object", "(global int* out) takes a buffer, and 22 is no", SET(undeclared, 0, cl_ulong, 22));
    if (!is_pocl) REFUSED("argument-kind", "takes an object, and 0x16 is none; the driver does not tell", SET(undeclared, 0, cl_ulong, 22));
    ACCEPTED(SET(complete, 0, cl_mem, buffer));
    if (!is_pocl) REFUSED("argument-size", "kernel `blur` cannot have the 2 bytes of arg_size", clSetKernelArg(undeclared, 0, 2, host));
    if (!is_pocl) ACCEPTED(SET(complete, 0, cl_mem, buffer));
    BREAKS("argument-unset", "has no value, because", clEnqueueTask(queue, undeclared, NO_EVENTS));
    NEARLY(clEnqueueTask(queue, complete, NO_EVENTS));
    REFUSED("invalid-binary", "lengths[0] is 0", MAKE(LOAD(0, binary)));
    NEARLY(MAKE(LOAD(size, binary)));
    REFUSED("invalid-binary", "binaries[0] is the text of a source", MAKE(LOAD(strlen(source), (void *)source)));
    ACCEPTED(MAKE(LOAD(size, binary)));
    REFUSED("invalid-binary", "is SPIR-V, which clCreateProgramWithIL takes", MAKE(LOAD(64, (void *)module)));
    ACCEPTED(MAKE(LOAD(size, binary)));
    unsigned char *damaged = binary_of(original, &size);
    memset(damaged, 'x', 16);
    REFUSED("invalid-binary", "the driver refused the binary of 64 bytes for device#1", MAKE(LOAD(64, damaged)));
    ACCEPTED(MAKE(LOAD(size, binary)));
}

static void write_header(const char *text) {
    FILE *file = made(fopen("pair.h", "w"));
    fputs(text, file);
    fclose(file);
}

/* What counts is the header as it was at the build, even once only a kernel keeps the program alive. */
static void changed_header(void) {
    write_header("typedef ushort count;\ntypedef struct { count first[2]; } pair;\n");
    cl_program program = built("#include \"pair.h\"\nkernel void add(pair value) {}", "-I .");
    cl_kernel add = kernel_of(program, "add");
    clReleaseProgram(program);
    write_header("typedef struct { long first[2]; } pair;\n");
    BREAKS("argument-size", "(pair value) has 4 bytes, but arg_size is 16", clSetKernelArg(add, 0, 16, host));
    ACCEPTED(SET(add, 0, cl_int, 1));
}

int main(void) {
    start();
    builds();
    binaries();
    changed_header();
    finish();
}
