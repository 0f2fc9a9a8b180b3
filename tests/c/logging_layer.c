/* A layer that has a cancellation point in one command, as a driver has that writes a log. LOGGED_SLOT names the
 * command, which takes at most five arguments. It declares what it needs, so that it needs no OpenCL headers. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SLOTS = 256, CL_INVALID_VALUE = -30, CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100 };

typedef intptr_t (*command)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);
static command table[MOST_SLOTS], next;

static intptr_t logged(intptr_t first, intptr_t second, intptr_t third, intptr_t fourth, intptr_t fifth) {
    pthread_testcancel();
    return next(first, second, third, fourth, fifth);
}

int clGetLayerInfo(unsigned name, size_t room, void *value, size_t *size) {
    unsigned version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size) *size = sizeof version;
    return 0;
}

int clInitLayer(unsigned slots, const command *target, unsigned *slots_ret, const command **table_ret) {
    int slot = atoi(getenv("LOGGED_SLOT"));
    next = target[slot];
    table[slot] = logged;
    *slots_ret = slots < MOST_SLOTS ? slots : MOST_SLOTS;
    *table_ret = table;
    return 0;
}
