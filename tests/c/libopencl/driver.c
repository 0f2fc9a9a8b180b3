/* A driver for every slot. A call that has no meaning here returns ID. Options, as -D flags:
 *   NAME, ID, GPUS, CPUS, PLATFORMS   what it is and has
 *   ICD2          cl_khr_icd 2.0, with a legacy table that is useless
 *   HALF_TAGGED   with ICD2: only the first tag
 *   EXPORTS       also exports the API
 *   PLAIN         with EXPORTS: no ICD, and its handles are not addresses
 *   PIXEL         no ICD and no exports, but enableOpenCL and loadOpenCLPointer
 *   INTERPOSED    with EXPORTS: its table names its exports, which the dynamic linker may replace
 *   LACKS=name    has no such function
 *   NEEDS=name    does not load unless a library has that variable
 *   CALLS_BACK    calls the loader while it starts
 *   JEALOUS       crashes if another jealous driver has started
 *   SHY           has no device if a jealous driver has started
 *   BLOCKS        clFlush and clGetProgramInfo never return
 *   GL_BY_NAME    hands out clCreateFromGLBuffer
 *   CRASHES_IN=name, FAILS_IN=name   that function, which for FAILS_IN ends in an errcode_ret
 *   CRASHES_ON=number   clGetPlatformInfo with that query, or clGetDeviceIDs with that type
 *   BREAKS_PIPE   clCreateContext writes to a pipe that nobody reads
 *   CLOSES_FILES  closes the descriptors from 3 to 255 while it loads
 *   RAISES        SIGSEGV while it loads, as a crash handler does that passes a fault on
 *   PAUSES        makes the file "paused" while it starts, and goes on when that is removed
 *   SLOW, CRASHES, HANGS, CHATTY   while it starts */
#include "mock.h"
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#ifndef NAME
#define NAME mock
#endif
#ifndef ID
#define ID 1
#endif
#ifndef GPUS
#define GPUS 0
#endif
#ifndef CPUS
#define CPUS 1
#endif
#ifndef PLATFORMS
#define PLATFORMS 1
#endif
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
#define TAG (sizeof(word) == 8 ? W(0x4F50454E434C3331) : W(0x434C3331))

struct object { void **table; void *dispatch_data; };
static void *table[SLOTS], *other_table[SLOTS];
static struct object platforms[PLATFORMS + 1], other_object = {other_table};
static struct record record;

static word run(int slot, const char *name, const uint64_t *arguments, size_t size);

#define COMMAND(slot, name, is_exported, result, parameters, arguments, sent) \
    static result own_##name parameters { \
        const uint64_t all[] = {0, LIST arguments}; \
        return (result)run(slot, #name, all + 1, sizeof all - sizeof *all); \
    }
#include "commands.h"
#undef COMMAND

#if defined EXPORTS
/* A C compiler cannot leave out one definition of a list, so the function that is lacking is hidden. */
#define COMMAND(slot, name, is_exported, result, parameters, arguments, ...) \
    result name parameters { return own_##name arguments; }
#ifdef LACKS
#define HIDE(name) __asm__(".hidden " TEXT(name));
HIDE(LACKS)
#endif
#include "commands.h"
#undef COMMAND
#elif defined CALLS_BACK
#define COMMAND(slot, name, is_exported, result, parameters, ...) result name parameters;
#include "commands.h"
#undef COMMAND
#endif

static void *by_name(const char *wanted) {
#ifdef LACKS
    if (!strcmp(wanted, TEXT(LACKS))) return NULL;
#endif
#ifdef INTERPOSED
#define COMMAND(slot, name, ...) if (!strcmp(wanted, #name)) return (void *)name;
#else
#define COMMAND(slot, name, ...) if (!strcmp(wanted, #name)) return (void *)own_##name;
#endif
#include "commands.h"
#undef COMMAND
    return NULL;
}

#ifdef CALLS_BACK
static void *call_back(void *object) {
    printf("thread: %d\n", (int)clFinish(W(object)));
    return NULL;
}

__attribute__((constructor)) static void call_back_early(void) {
    uint32_t count = 9;
    int status = clGetPlatformIDs(0, 0, W(&count));
    printf("constructor: %d %u\n", status, count);
}
#endif

#ifdef RAISES
__attribute__((constructor)) static void pass_a_fault_on(void) { raise(SIGSEGV); }
#endif

#ifdef NEEDS
extern int NEEDS;
int *needed_variable = &NEEDS;
#endif

#ifdef CLOSES_FILES
__attribute__((constructor)) static void close_files(void) {
    for (int descriptor = 3; descriptor < 256; descriptor++) close(descriptor);
}
#endif

static void start(void) {
#define COMMAND(slot, name, ...) other_table[slot] = table[slot] = by_name(#name);
#include "commands.h"
#undef COMMAND
    for (int i = 0; i < PLATFORMS; i++) platforms[i].table = table;
#ifdef ICD2
    memset(table, 0xff, sizeof table);
    table[SLOT_clGetPlatformIDs] = (void *)TAG;
#ifndef HALF_TAGGED
    table[SLOT_clUnloadCompiler] = (void *)TAG;
#endif
#endif
#ifdef CALLS_BACK
    uint32_t count = 9;
    int status = clGetPlatformIDs(0, 0, W(&count));
    printf("handshake: %d %u %d\n", status, count, (int)clFinish(W(platforms)));
    pthread_t thread;
    pthread_create(&thread, NULL, call_back, platforms);
    pthread_join(thread, NULL);
#endif
#ifdef SLOW
    usleep(SLOW * 300000);
#endif
#ifdef PAUSES
    fclose(fopen("paused", "w"));
    while (access("paused", F_OK) == 0) usleep(1000);
#endif
#ifdef CRASHES
    *(volatile int *)8 = 0;
#endif
#ifdef JEALOUS
    if (getenv("MOCK_IS_THERE")) abort();
    setenv("MOCK_IS_THERE", "1", 1);
#endif
#ifdef HANGS
    for (;;) sleep(1);
#endif
#ifdef CHATTY
    printf("{ half a line");
    fflush(stdout);
    fprintf(stderr, "\033[2Jno device node\n");
#endif
}

static int32_t list_platforms(uint32_t room, word list, word count) {
    static int has_started;
    if (!has_started++) start();
    if (count) *(uint32_t *)count = PLATFORMS;
    for (uint32_t i = 0; list && i < room && i < PLATFORMS; i++)
#if defined PLAIN || defined PIXEL
        ((word *)list)[i] = 0x10 + i;
#else
        ((word *)list)[i] = W(&platforms[i]);
#endif
    return PLATFORMS ? 0 : -1001;
}

#ifdef ICD2
static void *function_for_platform(struct object *platform, const char *name) { return by_name(name); }

static int32_t set_dispatch_data(struct object *platform, void *data) {
    platform->dispatch_data = data;
    return 0;
}
#endif

static int32_t identify(void) { return ID; }

static void *extension(const char *name) {
#if !defined PLAIN && !defined PIXEL
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return (void *)list_platforms;
#endif
#ifdef ICD2
    if (!strcmp(name, "clIcdGetFunctionAddressForPlatformKHR")) return (void *)function_for_platform;
    if (!strcmp(name, "clIcdSetPlatformDispatchDataKHR")) return (void *)set_dispatch_data;
#endif
    if (!strcmp(name, "clGetPlatformInfo")) return by_name(name);
#ifdef GL_BY_NAME
    if (!strcmp(name, "clCreateFromGLBuffer")) return by_name(name);
#endif
    if (!strcmp(name, "mockRecord")) return &record;
    if (!strcmp(name, "mockOtherObject")) return &other_object;
    return strncmp(name, "clIdentify", 10) ? NULL : (void *)identify;
}

static struct object context, queue;

static word make(struct object *object) {
    *object = platforms[0];
    return W(object);
}

static word run(int slot, const char *name, const uint64_t *a, size_t size) {
    if (record.is_on) {
        record.name = name;
        memcpy(record.arguments, a, size);
        return 1000 + slot;
    }
#ifdef CRASHES_IN
    if (!strcmp(name, TEXT(CRASHES_IN))) *(volatile int *)8 = 0;
#endif
#ifdef CRASHES_ON
    if ((slot == SLOT_clGetPlatformInfo || slot == SLOT_clGetDeviceIDs) && a[1] == CRASHES_ON) *(volatile int *)8 = 0;
#endif
#ifdef BREAKS_PIPE
    int ends[2];
    if (slot == SLOT_clCreateContext && !pipe(ends) && !close(ends[0]) && write(ends[1], "x", 1) < 0) close(ends[1]);
#endif
#ifdef FAILS_IN
    if (!strcmp(name, TEXT(FAILS_IN))) return *(int32_t *)W(a[size / sizeof *a - 1]) = -2, 0;
#endif
    switch (slot) {
#ifdef BLOCKS
    case SLOT_clFlush:
    case SLOT_clGetProgramInfo: for (;;) sleep(1);
#endif
    case SLOT_clGetPlatformIDs: return list_platforms(a[0], a[1], a[2]);
    case SLOT_clGetExtensionFunctionAddress: return W(extension((char *)W(a[0])));
    case SLOT_clGetExtensionFunctionAddressForPlatform: return W(extension((char *)W(a[1])));
    case SLOT_clGetPlatformInfo: {
        const char *text = a[1] == PLATFORM_EXTENSIONS ? "cl_khr_icd" : TEXT(NAME);
        return answer(text, strlen(text) + 1, a[2], a[3], a[4]);
    }
    case SLOT_clGetDeviceIDs: {
        uint32_t count = (a[1] & DEVICE_TYPE_GPU ? GPUS : 0) + (a[1] & DEVICE_TYPE_CPU ? CPUS : 0);
#ifdef SHY
        if (getenv("MOCK_IS_THERE")) count = 0;
#endif
        if (a[4]) *(uint32_t *)W(a[4]) = count;
        for (uint32_t i = 0; a[3] && i < a[2] && i < count; i++) ((word *)W(a[3]))[i] = a[0];
        return count ? 0 : -1;
    }
    /* A probe releases the context and the queue that it makes, so they must be objects. */
    case SLOT_clCreateContext: return a[1] == 1 && a[5] && !a[0] ? make(&context) : ID;
    case SLOT_clCreateCommandQueue: return a[0] == W(&context) ? make(&queue) : ID;
    default: return ID;
    }
}

#if defined PIXEL
static int is_enabled;
void enableOpenCL(void) { is_enabled = 1; }
void *loadOpenCLPointer(const char *name) { return is_enabled ? by_name(name) : NULL; }
#elif !defined EXPORTS
word clGetExtensionFunctionAddress(word name) { return own_clGetExtensionFunctionAddress(name); }
#endif
