/* What a program tells the layer `pretender`, which plays the devices and the refusals that the real driver lacks. */
#include <CL/cl.h>

void pretend_answer(const void *object, cl_uint query, const void *bytes, size_t size);
void pretend_failure(cl_int status, const char *call);
void stop_pretending(void);

/* With NULL for the object, every object answers so. */
#define ANSWER(object, query, type, ...) pretend_answer(object, query, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define TEXT_ANSWER(query, text) pretend_answer(NULL, query, text, sizeof text)

#define TEXT_OF(...) #__VA_ARGS__
/* The first command that this text calls gives the status, and does not reach the driver. */
#define FAILING(status, ...) (pretend_failure(status, TEXT_OF(__VA_ARGS__)), __VA_ARGS__)
#define CRASHING(...) FAILING(1, __VA_ARGS__)
