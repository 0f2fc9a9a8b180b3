/* Waits for a command, with and without a flush of its queue. Without one they hang on Mesa's rusticl.
 * A case whose name starts with `fine` must give no finding. */
#include "device.h"

static cl_event fill(cl_command_queue queue) {
    cl_event done;
    launch(queue, "fill", a, NULL, NULL, &done);
    return done;
}

static void read_after(cl_event done) {
    download(second, a, host, CL_TRUE, done);
    OK(clReleaseEvent(done));
}

CASE(read_after_another_queue) { read_after(fill(first)); }
CASE(read_after_an_out_of_order_queue) { read_after(fill(unordered)); }
CASE(fine_read_after_the_same_queue) { read_after(fill(second)); }

CASE(flushed_too_early) {
    OK(clFlush(first));
    read_after(fill(first));
}

CASE(only_the_queue_between_is_flushed) {
    cl_event done = fill(first), passed_on;
    OK(clEnqueueMarkerWithWaitList(unordered, 1, &done, &passed_on));
    OK(clFlush(unordered));
    download(second, a, host, CL_FALSE, passed_on);
    OK(clFinish(second));
    OK(clReleaseEvent(done) | clReleaseEvent(passed_on));
}

CASE(fine_flushed_after_the_other_command) {
    cl_event done = fill(first);
    download(second, a, host, CL_FALSE, done);
    OK(clFlush(first));
    OK(clFinish(second) | clReleaseEvent(done));
}

CASE(fine_flushed_by_a_release) {
    cl_event done = fill(first);
    OK(clRetainCommandQueue(first));
    OK(clReleaseCommandQueue(first));
    read_after(done);
}

CASE(fine_flushed_by_a_blocking_call) {
    cl_event done = fill(unordered);
    download(unordered, b, host, CL_TRUE, NULL);
    read_after(done);
}

CASE(fine_flushed_by_a_wait_for_both) {
    cl_event both[] = {fill(first), NULL};
    launch(second, "look", a, b, both[0], &both[1]);
    OK(clWaitForEvents(2, both));
    OK(clReleaseEvent(both[0]) | clReleaseEvent(both[1]));
}

/* The user event keeps the command unfinished on a driver that needs no flush. */
static void poll(int rounds, int queries, int flushes) {
    cl_int status;
    while (rounds--) {
        cl_event done;
        launch(first, "fill", a, NULL, gate, &done);
        if (flushes) OK(clFlush(first));
        for (int query = 0; query < queries; query++)
            OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        OK(clReleaseEvent(done));
    }
}

CASE(polled) { poll(1, 8, 0); }
CASE(fine_polled_after_a_flush) { poll(1, 8, 1); }
CASE(fine_asked_now_and_then) { poll(3, 7, 0); }

int main(void) {
    return run_all((void (*const[])(void)){
        read_after_another_queue, read_after_an_out_of_order_queue, fine_read_after_the_same_queue, flushed_too_early,
        only_the_queue_between_is_flushed, fine_flushed_after_the_other_command, fine_flushed_by_a_release,
        fine_flushed_by_a_blocking_call, fine_flushed_by_a_wait_for_both, polled, fine_polled_after_a_flush,
        fine_asked_now_and_then, NULL});
}
