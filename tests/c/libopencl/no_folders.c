/* Preloaded, it makes a machine look as if it had no /etc/OpenCL. */
#include <errno.h>
#include <stddef.h>

void *opendir(const char *path) {
    errno = ENOENT;
    return NULL;
}
