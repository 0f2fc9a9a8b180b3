/* Programs in SPIR-V. PoCL takes none. */
#include "table.h"

#define INSTRUCTION(code, ...) sizeof((cl_uint[]){code, __VA_ARGS__}) / sizeof(cl_uint) << 16 | code, __VA_ARGS__
#define LOAD(bytes, size) clCreateProgramWithIL(context, bytes, size, &status)
#define SPECIALIZE(program, id, size) clSetProgramSpecializationConstant(program, id, size, host)

enum { ADD = 1, INT, FLOAT, VOID, GLOBAL_INTS, LOCAL_FLOATS, SIGNATURE, BIAS, OUT, SCRATCH, GAIN, WIDTH, LABEL, BOUND };

/* kernel void add(global int* out, local float*, float, int n) { *out = BIAS; }, where BIAS is specialization constant 7. */
static const cl_uint module[] = {
    0x07230203, 0x10000, 0, BOUND, 0,
    INSTRUCTION(17, 4), INSTRUCTION(17, 6),                                           /* Capability: Addresses, Kernel */
    INSTRUCTION(14, 2, 2),                                                            /* MemoryModel: Physical64, OpenCL */
    INSTRUCTION(15, 6, ADD, 'a' | 'd' << 8 | 'd' << 16),                              /* EntryPoint */
    INSTRUCTION(5, OUT, 'o' | 'u' << 8 | 't' << 16), INSTRUCTION(5, WIDTH, 'n'),      /* Name */
    INSTRUCTION(71, BIAS, 1, 7),                                                      /* Decorate: SpecId */
    INSTRUCTION(21, INT, 32, 0), INSTRUCTION(22, FLOAT, 32), INSTRUCTION(19, VOID),   /* TypeInt, TypeFloat, TypeVoid */
    INSTRUCTION(32, GLOBAL_INTS, 5, INT), INSTRUCTION(32, LOCAL_FLOATS, 4, FLOAT),    /* TypePointer */
    INSTRUCTION(33, SIGNATURE, VOID, GLOBAL_INTS, LOCAL_FLOATS, FLOAT, INT),          /* TypeFunction */
    INSTRUCTION(50, INT, BIAS, 0),                                                    /* SpecConstant */
    INSTRUCTION(54, VOID, ADD, 0, SIGNATURE),                                         /* Function */
    INSTRUCTION(55, GLOBAL_INTS, OUT), INSTRUCTION(55, LOCAL_FLOATS, SCRATCH),        /* FunctionParameter */
    INSTRUCTION(55, FLOAT, GAIN), INSTRUCTION(55, INT, WIDTH),
    INSTRUCTION(248, LABEL), INSTRUCTION(62, OUT, BIAS), 1 << 16 | 253, 1 << 16 | 56, /* Label, Store, Return, FunctionEnd */
};

static void without_modules(void) {
    REFUSED("unsupported", "takes no intermediate language", MAKE(LOAD(module, sizeof module)));
    TEXT_ANSWER(CL_DEVICE_IL_VERSION, "SPIR-V_1.0");
    UNEXPLAINED(CL_INVALID_OPERATION, MAKE(LOAD(module, sizeof module)));
    stop_pretending();
    BREAKS("unsupported", "context#1 takes no intermediate language", FAILING(CL_INVALID_VALUE, MAKE(LOAD(module, sizeof module))));
    UNEXPLAINED(CL_OUT_OF_RESOURCES, MAKE(LOAD(module, sizeof module)));
}

static void making(void) {
    cl_program program;
    BREAKS("invalid-value", "a program cannot be empty", MAKE(LOAD(module, 0)));
    ACCEPTED(MAKE(LOAD(module, sizeof module)));
    REFUSED("invalid-binary", "do not start as SPIR-V does", MAKE(LOAD(module + 1, 64)));
    ACCEPTED(MAKE(program = LOAD(module, sizeof module)));
    REFUSED("program-state", "was not made from an intermediate language", SPECIALIZE(unbuilt(" "), 7, 4));
    NEARLY(SPECIALIZE(program, 7, 4));
    REFUSED("refused", "no specialization constant with this spec_id", SPECIALIZE(program, 8, 4));
    ACCEPTED(SPECIALIZE(program, 7, 4));
    REFUSED("refused", "spec_size is not the size", SPECIALIZE(program, 7, 8));
    ACCEPTED(SPECIALIZE(program, 7, 4));
}

/* The driver declares no parameters, and they are read from the module. By now only the kernel keeps the program alive. */
static void arguments(void) {
    cl_program program = made(LOAD(module, sizeof module));
    KEEPS(BUILD(program, ""));
    cl_kernel add = kernel_of(program, "add");
    clReleaseProgram(program);
    cl_mem buffer = buffer_with(0, 4);
    BREAKS("number-for-object", "argument 0 of kernel `add` (global int* out) takes a buffer, and 22 is no", SET(add, 0, cl_ulong, 22));
    NEARLY(SET(add, 0, cl_mem, buffer));
    WARNS("integer-for-float", "argument 2 of kernel `add` (float) is given the bits of the integer 2", SET(add, 2, cl_int, 2));
    NEARLY(SET(add, 2, cl_float, 2));
    BREAKS("argument-size", "(int n) has 4 bytes, but arg_size is 8", SET(add, 3, size_t, 1));
    ACCEPTED(SET(add, 3, cl_uint, 1));
    BREAKS("argument-unset", "(local float*) was never set; it takes a size and NULL", LAUNCH(add, 1, SIZES(1), NULL));
    clSetKernelArg(add, 1, 4, NULL);
    NEARLY(LAUNCH(add, 1, SIZES(1), NULL));
}

int main(void) {
    start();
    if (is_pocl) {
        without_modules();
    } else {
        making();
        arguments();
    }
    finish();
}
