/* A small library that hands out the functions of another driver, whose path is the string DRIVER. */
#include <dlfcn.h>

void *clGetExtensionFunctionAddress(const char *name) {
    void *(*of_driver)(const char *) = dlsym(dlopen(DRIVER, RTLD_NOW), "clGetExtensionFunctionAddress");
    return of_driver(name);
}
