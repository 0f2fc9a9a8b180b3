/* Launches whose times are easy to get wrong. It writes a header in the current folder. */
#include "check/device.h"

CASE(cancelled) {
    launch(first, "twice", a, NULL, gate, NULL);
    OK(clSetUserEventStatus(gate, -1)), is_open = 1;
    clFinish(first);
}

CASE(header_that_changes) {
    const char *text = "#include \"value.h\"\nkernel void tuned(global int* out) { *out = VALUE; }";
    for (int value = 0; value < 2; value++) {
        FILE *header = fopen("value.h", "w");
        fprintf(header, "#define VALUE %d\n", value), fclose(header);
        OK(clReleaseProgram(program));
        program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
        OK(clBuildProgram(program, 0, NULL, "-I .", NULL, NULL));
        launch(second, "tuned", a, NULL, NULL, NULL);
        OK(clFinish(second));
    }
}

int main(void) { return run_all((void (*const[])(void)){cancelled, header_that_changes, NULL}); }
