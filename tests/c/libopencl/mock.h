/* What the mocks and the clients share. They use no OpenCL header.
 *
 * The tests write commands.h, which has a line for each slot of the dispatch table:
 *   COMMAND(slot, name, is exported, result type, (parameters), (arguments), (a value for each argument))
 * and NULLS_name, arguments that are all null but for the status. Every type in it is an unsigned integer as wide as the real one. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;
#define W(value) ((word)(value))
#define LIST(...) __VA_ARGS__

enum {
    SLOTS = 150,
    INVALID_VALUE = -30,
    PLATFORM_NAME = 0x902,
    PLATFORM_EXTENSIONS = 0x904,
    PLATFORM_ICD_SUFFIX = 0x920,
    CONTEXT_PLATFORM = 0x1084,
    DEVICE_TYPE_CPU = 2,
    DEVICE_TYPE_GPU = 4,
};

enum {
#define COMMAND(slot, name, ...) SLOT_##name = slot,
#include "commands.h"
#undef COMMAND
};

/* The last call that a mock driver got while `is_on`. It is the extension "function" mockRecord. */
struct record {
    int is_on;
    const char *name;
    uint64_t arguments[16];
};

static inline int32_t answer(const void *value, word size, word room, word out, word size_out) {
    if (out && room < size) return INVALID_VALUE;
    if (out) memcpy((void *)out, value, size);
    if (size_out) *(word *)size_out = size;
    return 0;
}
