/* Kernels that threads share, and objects that callbacks or numbers could be mistaken over.
 * A case whose name starts with `fine` must give no finding. */
#include "device.h"

static cl_kernel shared;

static void *set_and_launch(void *memory) {
    OK(clSetKernelArg(shared, 0, sizeof(cl_mem), memory));
    enqueue(first, shared, NULL, NULL);
    return NULL;
}

static void *only_set(void *memory) {
    OK(clSetKernelArg(shared, 0, sizeof(cl_mem), memory));
    return NULL;
}

static void on_another_thread(void *(*work)(void *), cl_mem *memory) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, work, memory) && !pthread_join(thread, NULL));
}

static void launch_after(void *(*work)(void *), cl_mem *theirs, int sets_again) {
    shared = clCreateKernel(program, "fill", NULL);
    only_set(&a);
    on_another_thread(work, theirs);
    if (sets_again) only_set(&a);
    enqueue(first, shared, NULL, NULL);
    OK(clReleaseKernel(shared));
}

CASE(argument_replaced) { launch_after(set_and_launch, &b, 0); }
CASE(fine_argument_set_again) { launch_after(set_and_launch, &b, 1); }
CASE(fine_argument_replaced_by_the_same) { launch_after(set_and_launch, &a, 0); }
CASE(fine_argument_prepared_by_a_helper) { launch_after(only_set, &b, 0); }

static void *take_turns(void *memory) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    for (int round = 0; round < 200; round++) {
        pthread_mutex_lock(&turn);
        set_and_launch(memory);
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

CASE(fine_kernel_under_a_lock) {
    pthread_t thread;
    shared = clCreateKernel(program, "fill", NULL);
    pthread_create(&thread, NULL, take_turns, &b);
    take_turns(&a);
    pthread_join(thread, NULL);
    OK(clReleaseKernel(shared));
}

CASE(fine_number_that_equals_a_handle) {
    cl_kernel kernel = clCreateKernel(program, "number", NULL);
    cl_mem memory = buffer(0, 64, NULL);
    cl_ulong number = (size_t)memory;
    /* As the parameter's first value, it would get a warning. */
    OK(clSetKernelArg(kernel, 0, sizeof number, &(cl_ulong){1}));
    OK(clSetKernelArg(kernel, 0, sizeof number, &number) | clReleaseMemObject(memory));
    enqueue(first, kernel, NULL, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof number, &number) | clReleaseKernel(kernel));
}

static atomic_int has_linked;

static void keep(cl_program linked, void *unused) {
    OK(clRetainProgram(linked));
    has_linked = 1;
}

static cl_program link_with(void (*callback)(cl_program, void *)) {
    cl_program object = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clCompileProgram(object, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    has_linked = 0;
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 1, &object, callback, NULL, NULL);
    while (!has_linked) usleep(100);
    OK(clReleaseProgram(object));
    return linked;
}

CASE(fine_retained_in_the_links_callback) {
    cl_program linked = link_with(keep);
    OK(clReleaseProgram(linked));
    OK(clReleaseProgram(linked));
}

static cl_context ending;
static atomic_int has_freed;

static void free_block(cl_mem memory, void *block) { clSVMFree(ending, block), has_freed = 1; }

CASE(fine_context_used_in_a_buffers_destructor) {
    ending = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    void *block = clSVMAlloc(ending, CL_MEM_READ_WRITE, SIZE, 0);
    cl_mem over = clCreateBuffer(ending, CL_MEM_USE_HOST_PTR, SIZE, block, NULL);
    OK(clSetMemObjectDestructorCallback(over, free_block, block) | clReleaseContext(ending));
    OK(clReleaseMemObject(over));
    while (!has_freed) usleep(100);
}

int main(void) {
    return run_all((void (*const[])(void)){
        argument_replaced, fine_argument_set_again, fine_argument_replaced_by_the_same,
        fine_argument_prepared_by_a_helper, fine_kernel_under_a_lock, fine_number_that_equals_a_handle,
        fine_retained_in_the_links_callback, fine_context_used_in_a_buffers_destructor, NULL});
}
