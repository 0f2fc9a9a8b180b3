/* A layer that prints its NAME at each clFinish and clCreateFromGLBuffer. Options, as -D flags:
 *   OLD, NEW   the entry points of revision 1.0.0, and of 1.0.1
 *   LENGTH     of the table that it claims; its hook of slot 149 counts only if that covers it
 *   VERSION    its CL_LAYER_API_VERSION
 *   REFUSES    to start
 *   HOOKS_ALL  passes every call on, in silence
 *   HIDES      the devices of the platform with this name
 *   NO_CONTEXT fails clCreateContext
 *   CRASHES    in clCreateContext
 *   JEALOUS    with NO_CONTEXT: only if another jealous layer has started before it
 *   EXPORTS    its hook of clFinish under that name
 *   CALLS_IN   calls its target and the loader's exports while it starts */
#include "mock.h"

#ifndef LENGTH
#define LENGTH SLOTS
#endif
#ifndef VERSION
#define VERSION 100
#endif
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
#ifdef HOOKS_ALL
#define SAY(...)
#else
#define SAY(...) (printf(TEXT(NAME) " " __VA_ARGS__), fflush(stdout))
#endif

#define COMMAND(slot, name, is_exported, result, parameters, ...) result name parameters;
#include "commands.h"
#undef COMMAND
#define NEXT(name) ((__typeof__(name) *)target[SLOT_##name])

static void **target;

static uint32_t finish(word queue) {
    SAY("clFinish\n");
    return NEXT(clFinish)(queue);
}

#ifdef EXPORTS
uint32_t clFinish(word queue) { return finish(queue); }
#define finish clFinish
#endif

static word from_gl(word context, uint64_t flags, uint32_t buffer, word status) {
    SAY("clCreateFromGLBuffer\n");
    return NEXT(clCreateFromGLBuffer)(context, flags, buffer, status);
}

#define COMMAND(slot, name, is_exported, result, parameters, arguments, ...) \
    static result pass_##name parameters { return NEXT(name) arguments; }
#include "commands.h"
#undef COMMAND

#ifdef HIDES
static uint32_t hide_devices(word platform, uint64_t type, uint32_t room, word devices, word count) {
    char name[64] = "";
    NEXT(clGetPlatformInfo)(platform, PLATFORM_NAME, sizeof name, W(name), 0);
    return strcmp(name, TEXT(HIDES)) ? NEXT(clGetDeviceIDs)(platform, type, room, devices, count) : -1;
}
#endif

static word refuse_context(word properties, uint32_t count, word devices, word notify, word data, word status) {
#ifdef CRASHES
    abort();
#endif
    if (status) *(int32_t *)status = -6;
    return 0;
}

static uint32_t last(void) { return 149; }

static void *table[200] = {[SLOT_clFinish] = finish, [SLOT_clCreateFromGLBuffer] = from_gl, [149 ... 199] = last};

int32_t clGetLayerInfo(uint32_t query, word room, word out, word size_out) {
    uint32_t version = VERSION;
    return query == 0x4240 ? answer(&version, sizeof version, room, out, size_out) : INVALID_VALUE;
}

static int32_t start(uint32_t length, void **next, uint32_t *length_out, void ***table_out) {
#ifdef REFUSES
    length = 0;
#endif
    if (length <= SLOT_clCreateFromGLBuffer) return INVALID_VALUE;
    target = next;
    *length_out = LENGTH;
    *table_out = table;
#ifdef HOOKS_ALL
#define COMMAND(slot, name, ...) table[slot] = pass_##name;
#include "commands.h"
#endif
#ifdef HIDES
    table[SLOT_clGetDeviceIDs] = hide_devices;
#endif
#if defined NO_CONTEXT || defined CRASHES
    table[SLOT_clCreateContext] = refuse_context;
#endif
#ifdef JEALOUS
    if (!getenv("MOCK_LAYER_IS_THERE")) table[SLOT_clCreateContext] = NULL;
    setenv("MOCK_LAYER_IS_THERE", "1", 1);
#endif
#ifdef CALLS_IN
    uint32_t through_target = 0, through_export = 0;
    NEXT(clGetPlatformIDs)(0, 0, W(&through_target));
    clGetPlatformIDs(0, 0, W(&through_export));
    SAY("sees %u %u %d\n", through_target, through_export, (int)NEXT(clCreateContextFromType)(0, 1, 0, 0, 0));
#endif
    return 0;
}

#ifdef OLD
int32_t clInitLayer(uint32_t length, void **next, uint32_t *length_out, void ***table_out) {
    SAY("clInitLayer\n");
    return start(length, next, length_out, table_out);
}
#endif

#ifdef NEW
int32_t clInitLayerWithProperties(uint32_t length, void **next, uint32_t *length_out, void ***table_out,
                                         const uint64_t *properties) {
    SAY("clInitLayerWithProperties\n");
    return properties && *properties ? -64 : start(length, next, length_out, table_out);
}

int32_t clDeinitLayer(void) {
    uint32_t count = 0;
    NEXT(clGetPlatformIDs)(0, 0, W(&count));
    SAY("clDeinitLayer %u\n", count);
    return 0;
}
#endif
