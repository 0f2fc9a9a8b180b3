/* Programs that work without a tool, and give one trouble. The argument names the case. They run on the idle driver
 * behind the troublesome layer, and declare what they call, so that they need no OpenCL headers. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void *handle;
struct image_description {
    unsigned type;
    size_t sizes[6];
    unsigned levels, samples;
    handle buffer;
};
int clGetPlatformIDs(unsigned, handle *, unsigned *);
int clGetDeviceIDs(handle, uint64_t, unsigned, handle *, unsigned *);
handle clCreateContext(const void *, unsigned, const handle *, void *, void *, int *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateSubBuffer(handle, uint64_t, unsigned, const void *, int *);
handle clCreateImage(handle, uint64_t, const unsigned *, const struct image_description *, void *, int *);
handle clCreateProgramWithSource(handle, unsigned, const char **, const size_t *, int *);
handle clCreateProgramWithBinary(handle, unsigned, const handle *, const size_t *, const char **, int *, int *);
int clBuildProgram(handle, unsigned, const handle *, const char *, void (*)(handle, void *), void *);
int clCompileProgram(handle, unsigned, const handle *, const char *, unsigned, const handle *, const char **, void *, void *);
handle clLinkProgram(handle, unsigned, const handle *, const char *, unsigned, const handle *, void (*)(handle, void *), void *, int *);
handle clCreateKernel(handle, const char *, int *);
int clSetKernelArg(handle, unsigned, size_t, const void *);
int clGetMemObjectInfo(handle, unsigned, size_t, void *, size_t *);
int clEnqueueNDRangeKernel(handle, handle, unsigned, const size_t *, const size_t *, const size_t *, unsigned, const handle *, handle *);
int clEnqueueFillImage(handle, handle, const void *, const size_t *, const size_t *, unsigned, const handle *, handle *);
int clEnqueueMarkerWithWaitList(handle, unsigned, const handle *, handle *);
void *clSVMAlloc(handle, uint64_t, size_t, unsigned);
int clSetUserEventStatus(handle, int), clFlush(handle), clFinish(handle), clRetainMemObject(handle);
int clReleaseMemObject(handle), clReleaseKernel(handle), clReleaseProgram(handle), clReleaseCommandQueue(handle), clReleaseContext(handle);

static handle device, context, queue, program, kernel;
static atomic_int arrivals, is_done, is_late_thread_wanted;
static char **arguments;

static void set_up(void) {
    handle platform;
    const char *source = "";
    assert(clGetPlatformIDs(1, &platform, NULL) == 0 && clGetDeviceIDs(platform, 0xFFFFFFFF, 1, &device, NULL) == 0);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    kernel = clCreateKernel(program, "step", NULL);
}

static void tear_down(void) {
    assert(!(clReleaseKernel(kernel) | clReleaseProgram(program) | clReleaseCommandQueue(queue) | clReleaseContext(context)));
}

/* Enough calls to fill several blocks of a trace. The tests count them. */
static void work(void) {
    for (int call = 0; call < 20000; call++) assert(clFinish(queue) == 0);
}

static pthread_t start(void *(*run)(void *), size_t stack_size) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size) assert(pthread_attr_setstacksize(&attributes, stack_size) == 0);
    assert(pthread_create(&thread, &attributes, run, NULL) == 0);
    return thread;
}

/* The end of a page of zeros, which no readable page follows. */
static char *edge(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(mprotect(pages + page, page, PROT_NONE) == 0);
    return pages + page;
}

/* The driver follows none of these. */
static void wrong_pointers(void) {
    char *end = edge();
    const char *names[] = {"first", end};
    size_t one = 1;
    clEnqueueMarkerWithWaitList(queue, 2, (handle *)end - 1, NULL);
    clEnqueueNDRangeKernel(queue, kernel, UINT_MAX, NULL, &one, (size_t *)8, 0, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof(handle), end - 1);
    clSetKernelArg(kernel, 1, SIZE_MAX, &one);
    clCompileProgram(program, 0, NULL, memset(end - 3, 'x', 3), 2, (handle *)end, names, NULL, NULL);
    clReleaseMemObject(clCreateImage(context, 0, (unsigned *)end, (struct image_description *)(end - 8), NULL, NULL));
}

/* A driver may refuse a kernel or an image without reading it. A loader must read one to pass on a query about it. */
static void refused_objects(void) {
    size_t origin[3] = {0}, region[] = {1, 1, 1};
    assert(clEnqueueNDRangeKernel(queue, edge(), 1, NULL, region, NULL, 0, NULL, NULL) != 0);
    assert(clEnqueueFillImage(queue, edge(), origin, origin, region, 0, NULL, NULL) != 0);
}

static void unmap_options(handle built, void *options) { munmap(options, 1); }

static void options_freed_in_callback(void) {
    char *options = strcpy(edge() - sysconf(_SC_PAGESIZE), "-DGONE");
    assert(clBuildProgram(program, 0, NULL, options, unmap_options, options) == 0);
}

static void release_program(handle linked, void *unused) { assert(clReleaseProgram(linked) == 0); }
static void released_in_callback(void) { clLinkProgram(context, 0, NULL, NULL, 1, &program, release_program, NULL, NULL); }

static void reused_descriptors(void) {
    int files[200];
    struct stat status;
    work();
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int index = 0; index < 200; index++) files[index] = fileno(tmpfile());
    assert(chdir("/") == 0);
    work();
    for (int index = 0; index < 200; index++) assert(fstat(files[index], &status) == 0 && status.st_size == 0);
}

static void no_descriptors(void) {
    assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    while (open("/dev/null", O_RDONLY) >= 0) {}
    work(), work();
}

static void *log_to_stderr(void *unused) {
    while (!is_done) arrivals += write(2, "log\n", 4) > 0;
    return NULL;
}

/* The tool must open its file again and again. */
static void closed_stderr(void) {
    close(2);
    pthread_t logger = start(log_to_stderr, 0);
    for (int round = 0; round < 2; round++, work())
        for (int descriptor = 3; descriptor < 128; descriptor++) close(descriptor);
    is_done = 1;
    pthread_join(logger, NULL);
    if (arrivals) exit(3);
}

/* Without root, the folder's permissions stand in for the lost privileges. */
static void drop_privileges(void) {
    if (setuid(65534) != 0) assert(chmod(getenv("CLFORGE_OUTPUT"), 0500) == 0);
}

static void dropped_privileges(void) { drop_privileges(), work(), work(); }

static void unprivileged_child(void) {
    if (fork() == 0) drop_privileges(), work(), exit(0);
    wait(NULL);
}

/* The child runs no fork handler, as after `_Fork`, but it does run the exit handlers. */
static void raw_child(void) {
    work();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) exit(0);
    wait(NULL);
    work();
}

static void child_without_variables(void) {
    if (fork() == 0) clearenv(), work(), exit(0);
    wait(NULL);
}

static void each_output(int (*change)(const char *)) {
    glob_t found;
    assert(chdir(getenv("CLFORGE_OUTPUT")) == 0 && glob("*", 0, NULL, &found) == 0);
    work();
    for (size_t index = 0; index < found.gl_pathc; index++) assert(change(found.gl_pathv[index]) == 0);
    work();
}

static int empty(const char *file) { return truncate(file, 0); }
static void truncated_file(void) { each_output(empty); }
static void removed_file(void) { each_output(unlink); }

static void moved_folder(void) {
    work();
    assert(rename(getenv("CLFORGE_OUTPUT"), arguments[2]) == 0);
    work();
}

static void *work_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    work(), work();
    arrivals++;
    pthread_testcancel();
    abort();
}

static void cancelled_thread(void) { assert(pthread_join(start(work_while_cancelled, 0), NULL) == 0 && arrivals == 1); }

/* The layer that logs has its cancellation point in one of the last three calls. A tool's own queries about the new
 * buffer must not reach it. */
static void *call_while_cancelled(void *buffer) {
    pthread_cancel(pthread_self());
    *(handle *)buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    clGetMemObjectInfo(*(handle *)buffer, 0x1102, sizeof(size_t), &(size_t){0}, NULL);
    clSetKernelArg(kernel, 0, sizeof(handle), buffer);
    clRetainMemObject(*(handle *)buffer);
    abort();
}

static void *launch_while_cancelled(void *unused) {
    size_t one = 1;
    pthread_cancel(pthread_self());
    assert(clBuildProgram(program, 0, NULL, "", NULL, NULL) == 0);
    for (int launch = 0; launch < 300; launch++)
        assert(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) == 0);
    assert(clFinish(queue) == 0);
    return NULL;
}

/* The layer that logs has its cancellation point in a command that only a tool calls. */
static void not_cancelled_in_driver(void) {
    void *result;
    assert(pthread_join(start(launch_while_cancelled, 0), &result) == 0 && result != PTHREAD_CANCELED);
}

static void cancelled_in_driver(void) {
    pthread_t thread;
    void *buffer = NULL, *result;
    assert(pthread_create(&thread, NULL, call_while_cancelled, &buffer) == 0 && pthread_join(thread, &result) == 0);
    assert(result == PTHREAD_CANCELED && buffer && clReleaseMemObject(buffer) == 0);
}

static sigjmp_buf before_call;
static void jump_from_signal(int signal) { siglongjmp(before_call, 1); }
static void raise_signal(handle built, void *unused) { raise(SIGUSR1); }

/* A time limit, or an interpreter's Ctrl-C, leaves a call in this way. */
static void jump_out_of_call(void) {
    signal(SIGUSR1, jump_from_signal);
    if (!sigsetjmp(before_call, 1)) clBuildProgram(program, 0, NULL, "", raise_signal, NULL), abort();
    work();
}

static void end_thread(handle built, void *result) { pthread_exit(result); }
static void count_arrival(void *unused) { arrivals++; }

static void *end_in_callback(void *result) {
    pthread_cleanup_push(count_arrival, NULL);
    clBuildProgram(program, 0, NULL, "", end_thread, result);
    pthread_cleanup_pop(0);
    abort();
}

static void thread_ends_in_callback(void) {
    pthread_t thread;
    void *result;
    assert(pthread_create(&thread, NULL, end_in_callback, &device) == 0 && pthread_join(thread, &result) == 0);
    assert(result == &device && arrivals == 1);
}

static void exit_now(int signal) { exit(0); }

static void exit_from_signal(void) {
    size_t one = 1;
    signal(SIGALRM, exit_now);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000 + getpid() % 1000}, NULL);
    for (;;) clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL), clFinish(queue);
}

static void clean_up(void) { assert(clFinish(queue) == 0), tear_down(); }

static void clean_up_after_signal(void) { atexit(clean_up), exit_from_signal(); }

static void worker_releases_twice(void) {
    if (fork() == 0) {
        handle buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
        exit(clReleaseMemObject(buffer) != 0 || clReleaseMemObject(buffer) == 0);
    }
    wait(NULL);
}

/* It has the name that a C++ compiler gives `vendor::leak()`. */
void leak(void) __asm__("_ZN6vendor4leakEv");
__attribute__((noinline)) void leak(void) { assert(clCreateBuffer(context, 0, 64, NULL, NULL)); }

static void leak_after_dropping_privileges(void) { drop_privileges(), leak(); }

static void pool_of_workers(void) {
    for (int worker = 0; worker < 20; worker++) {
        if (fork() == 0) leak(), _exit(0);
        wait(NULL);
    }
}

/* With a third argument it makes a mistake too, which `check` must put in words on this stack. */
static void *whole_life(void *unused) {
    set_up(), work();
    if (arguments[3]) clFinish(context);
    return tear_down(), NULL;
}

static void *make_buffers(void *unused) {
    struct { char first; int second; } padded;
    handle own = clCreateKernel(program, "step", NULL);
    padded.first = padded.second = 1;
    for (int round = 0; round < 300; round++) {
        clReleaseMemObject(clCreateBuffer(context, 0, 8, NULL, NULL));
        clSetKernelArg(own, 4, sizeof padded, &padded);
    }
    return clReleaseKernel(own), NULL;
}

static void threads(void) {
    for (int round = 0; round < 2; round++) {
        pthread_t first = start(make_buffers, 0), second = start(make_buffers, 0);
        pthread_join(first, NULL), pthread_join(second, NULL);
    }
}

/* Two threads make buffers of the sizes 1, 2, 3 and so on, in strict turns. */
static void *take_turns(void *unused) {
    for (int size = 1 + is_done++; size <= 400; size += 2) {
        while (arrivals != size - 1) sched_yield();
        clReleaseMemObject(clCreateBuffer(context, 0, size, NULL, NULL));
        arrivals++;
    }
    return NULL;
}

static void turns(void) {
    pthread_t other = start(take_turns, 0);
    take_turns(NULL);
    pthread_join(other, NULL);
}

static void *hang(void *unused) { return clSetUserEventStatus(&arrivals, -7), NULL; }
static void crash_in_callback(handle built, void *unused) { clFlush(queue); }

static void crash_beside_hang(void) {
    start(hang, 0);
    while (!arrivals) sched_yield();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    clBuildProgram(program, 0, NULL, "-DLAST", crash_in_callback, NULL);
}

/* The child waits until the file that its argument names is gone. */
static void leave_daemon(void) {
    if (fork() != 0) return;
    for (int tries = 0; tries < 6000 && access(arguments[2], F_OK) == 0; tries++) usleep(10000);
    _exit(0);
}

static void exec_again(void) {
    work(), tear_down();
    execl(arguments[0], arguments[0], "work", NULL);
}

static void start_child(void) {
    if (fork() == 0) execl(arguments[0], arguments[0], "work", NULL);
    wait(NULL);
}

static void *work_for_ever(void *unused) {
    for (arrivals++;;) clFinish(queue);
    return NULL;
}

static void exit_beside_threads(void) {
    start(work_for_ever, 0), start(work_for_ever, 0);
    while (arrivals < 2) sched_yield();
    work(), exit(0);
}

static void *flush_once(void *unused) { return clFlush(queue), NULL; }
static void start_late_thread(int status, void *unused) { pthread_join(start(flush_once, 0), NULL); }

/* A handler that a destructor registers runs after all libraries' destructors. */
static __attribute__((destructor)) void register_late_thread(void) {
    if (is_late_thread_wanted) on_exit(start_late_thread, NULL);
}

static void thread_after_the_end(void) {
    is_late_thread_wanted = 1;
    exit(0);
}

static void keeps_errno(void) {
    size_t one = 1;
    handle buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    errno = EDOM;
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer), clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    clSetKernelArg(kernel, 0, 8, edge()), clFinish(queue), clReleaseMemObject(buffer);
    if (errno == EDOM) puts("kept");
}

static void details(void) {
    size_t length = arguments[2] ? atoi(arguments[2]) : 3 << 20;
    const char *sources[] = {memset(calloc(length + 1, 1), 'a', length), "end"};
    size_t origin[] = {1, 2, 3, 4}, region[] = {5, 6, 7};
    unsigned format[] = {0x10B5, 0x10DE};
    int binary_status, numbers[] = {-1, 2, 3, 99};
    float scale = 1.5f;
    clReleaseProgram(clCreateProgramWithSource(context, 2, sources, NULL, NULL));
    clCreateProgramWithBinary(context, 1, &device, region, sources, &binary_status, NULL);
    clSVMAlloc(context, 0, 64, 0);

    handle buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    clCreateSubBuffer(buffer, 0, 0x1220, region, NULL);
    handle again = clCreateKernel(program, "step", NULL);
    clSetKernelArg(again, 0, sizeof buffer, &buffer);
    clSetKernelArg(again, 1, sizeof scale, &scale);
    clSetKernelArg(again, 1, 2, &scale);
    clSetKernelArg(again, 2, sizeof numbers, numbers);
    clSetKernelArg(again, 3, sizeof(uint64_t), &(uint64_t){(uintptr_t)buffer});
    clSetKernelArg(again, 4, sizeof scale, &scale);
    for (unsigned levels = 0; levels < 4; levels += 2) {
        handle image = clCreateImage(context, 0, format, &(struct image_description){.type = 0x10F2, .levels = levels}, NULL, NULL);
        clEnqueueFillImage(queue, image, numbers, origin, region, 0, NULL, NULL);
        clReleaseMemObject(image);
    }
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(work), CASE(wrong_pointers), CASE(options_freed_in_callback), CASE(reused_descriptors), CASE(no_descriptors),
    CASE(closed_stderr), CASE(dropped_privileges), CASE(unprivileged_child), CASE(truncated_file), CASE(removed_file),
    CASE(moved_folder), CASE(cancelled_thread), CASE(exit_from_signal), CASE(threads), CASE(turns),
    CASE(crash_beside_hang), CASE(leave_daemon), CASE(exec_again), CASE(exit_beside_threads), CASE(details),
    CASE(start_child), CASE(cancelled_in_driver), CASE(jump_out_of_call), CASE(thread_ends_in_callback),
    CASE(not_cancelled_in_driver), CASE(refused_objects), CASE(child_without_variables),
    CASE(released_in_callback), CASE(raw_child), CASE(clean_up_after_signal), CASE(worker_releases_twice),
    CASE(leak), CASE(leak_after_dropping_privileges), CASE(pool_of_workers), CASE(thread_after_the_end), CASE(keeps_errno),
};

int main(int count, char **all) {
    arguments = all;
    if (!strcmp(all[1], "small_stack")) return pthread_join(start(whole_life, atoi(all[2]) << 10), NULL);
    set_up();
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        if (!strcmp(all[1], cases[index].name)) {
            cases[index].run();
            tear_down();
            return puts("done") < 0;
        }
    }
    return 2;
}
