/* Work that ends late, or that several threads and queues share. */
#include "scene.h"
#include <semaphore.h>
#include <signal.h>

static int numbers[COUNT], results[COUNT];
static cl_mem buffer;
static sem_t signal_from_other_thread;

static void spoil_results(void) {
    memset(results, 0x55, sizeof results);
}

static void CL_CALLBACK take_results(cl_event event, cl_int status, void *data) {
    EXPECT(results[0] == 3);
    spoil_results();
    sem_post(&signal_from_other_thread);
}

/* The program changes each result as soon as it knows of it: from a wait, a query, a callback or a later call. */
static void late_reads(void) {
    cl_kernel kernel = kernel_of(ADD, "add");
    buffer = buffer_of(sizeof numbers, count_from(0, numbers, COUNT));
    for (int way = 1; way <= 5; way++) {
        cl_event event;
        cl_int status = CL_QUEUED;
        add(kernel, buffer, 1, COUNT);
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, 0, NULL, way <= 3 ? &event : NULL));
        OK(clFlush(queue));
        if (way == 1) OK(clWaitForEvents(1, &event));
        while (way == 2 && status != CL_COMPLETE) OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        if (way == 3) {
            OK(clSetEventCallback(event, CL_COMPLETE, take_results, NULL));
            OK(clReleaseEvent(event));
            sem_wait(&signal_from_other_thread);
            continue;
        }
        if (way == 4) OK(clFinish(queue));
        if (way == 5) OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 64, 4, numbers, 0, NULL, NULL));
        EXPECT(results[0] == way);
        spoil_results();
    }
}

static void CL_CALLBACK wake(cl_event event, cl_int status, void *data) { sem_post(&signal_from_other_thread); }

/* The same behind the layer `old_mesa`. The program never asks for a read's own status, and mostly knows only of the
 * end of a later command. */
static void reads_on_old_mesa(void) {
    cl_kernel kernel = kernel_of(ADD, "add");
    cl_event gate = clCreateUserEvent(context, NULL);
    buffer = buffer_of(sizeof numbers, count_from(0, numbers, COUNT));
    SET(kernel, 0, buffer);
    SET(kernel, 1, (int){1});
    for (int way = 0; way < 7; way++) {
        cl_event own, later;
        cl_int status = CL_QUEUED, is_last = way == 6;
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, is_last, is_last ? &gate : NULL, is_last ? &own : NULL));
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){COUNT}, NULL, 0, NULL, &later));
        OK(way == 0 ? clFinish(queue) : clFlush(queue));
        if (way == 1) OK(clWaitForEvents(1, &later));
        while (way == 2 && status != CL_COMPLETE) OK(clGetEventInfo(later, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        if (way == 3) OK(clSetEventCallback(later, CL_COMPLETE, wake, NULL)), sem_wait(&signal_from_other_thread);
        if (way == 4) number_at(buffer, 0);
        if (way == 5) EXPECT(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL));
        if (is_last) {
            OK(clFinish(queue));
            OK(clSetEventCallback(own, CL_COMPLETE, wake, NULL));
            OK(clSetUserEventStatus(gate, CL_COMPLETE));
            sem_wait(&signal_from_other_thread);
        }
        EXPECT(results[0] == way);
        spoil_results();
        OK(clReleaseEvent(later));
    }
}

/* Data passes from one buffer to another through the host, which never waits in between. */
static void relay(void) {
    cl_kernel kernel = kernel_of(ADD, "add");
    cl_mem other = buffer_of(sizeof numbers, count_from(0, numbers, COUNT));
    buffer = buffer_of(sizeof numbers, numbers);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    for (int half = 0; half < 2; half++) {
        add(kernel, buffer, 100, COUNT);
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, 0, NULL, NULL));
        OK(clEnqueueWriteBuffer(queue, other, CL_FALSE, half * 512, 512, results + 10, 0, NULL, NULL));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EXPECT(number_at(other, 0) == 110 && number_at(other, 128) == 210);
}

/* A read fills a map, whose unmap is enqueued before that read has ended. */
static void read_into_map(void) {
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_mem other = buffer_of(sizeof numbers, numbers);
    buffer = buffer_of(sizeof numbers, count_from(30, numbers, COUNT));
    int *mapped = clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_WRITE, 0, sizeof numbers, 0, NULL, NULL, NULL);
    mapped[0] = -1;
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 512, mapped + 1, 1, &gate, NULL));
    OK(clEnqueueUnmapMemObject(queue, other, mapped, 0, NULL, NULL));
    add(kernel_of(ADD, "add"), other, 1, COUNT);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EXPECT(number_at(other, 0) == 0 && number_at(other, 1) == 31);
}

/* A write's data and a kernel's input both come after their calls. */
static void user_events(void) {
    cl_kernel kernel = kernel_of(ADD, "add");
    cl_event gate = clCreateUserEvent(context, NULL), written;
    buffer = buffer_of(sizeof numbers, NULL);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 512, numbers, 1, &gate, &written));
    add(kernel, buffer, 1, COUNT);
    add(kernel, buffer, 10, COUNT);
    OK(clEnqueueWriteBuffer(new_queue(0), buffer, CL_TRUE, 512, 512, count_from(7000, results, COUNT), 0, NULL, NULL));
    count_from(500, numbers, COUNT);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EXPECT(number_at(buffer, 1) == 512 && number_at(buffer, 128) == 7011);
}

static void out_of_order(void) {
    cl_kernel kernel = kernel_of(ADD, "add");
    cl_event gate = clCreateUserEvent(context, NULL);
    int five = 5;
    buffer = buffer_of(sizeof numbers, numbers);
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    SET(kernel, 0, buffer);
    SET(kernel, 1, five);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){COUNT}, NULL, 1, &gate, NULL));
    cl_event written;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof numbers, count_from(20, numbers, COUNT), 0, NULL, &written));
    OK(clWaitForEvents(1, &written));
    OK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, 0, NULL, NULL));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    EXPECT(results[0] == 25);
}

static void failed_event(void) {
    cl_event gate = clCreateUserEvent(context, NULL), written;
    buffer = buffer_of(sizeof numbers, count_from(1, numbers, COUNT));
    OK(clEnqueueWriteBuffer(new_queue(0), buffer, CL_FALSE, 0, sizeof results, results, 1, &gate, &written));
    OK(clSetUserEventStatus(gate, -1));
    EXPECT(clWaitForEvents(1, &written) != CL_SUCCESS);
    EXPECT(number_at(buffer, 0) == 1);
}

/* A later command fails while a read still waits, and PoCL tells its callback that it is complete. */
static void overtaking_failure(void) {
    cl_event gate = clCreateUserEvent(context, NULL), failing = clCreateUserEvent(context, NULL), later;
    buffer = buffer_of(sizeof numbers, count_from(1, numbers, COUNT));
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, 1, &gate, NULL));
    OK(clEnqueueMarkerWithWaitList(queue, 1, &failing, &later));
    OK(clFlush(queue));
    OK(clSetUserEventStatus(failing, -1));
    OK(clSetEventCallback(later, CL_COMPLETE, wake, NULL));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    clFinish(queue);
    EXPECT(results[0] == 1);
}

static void *read_behind(void *gate) {
    sem_post(&signal_from_other_thread);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof results, results, 1, gate, NULL));
    return NULL;
}

/* One thread blocks until another sets an event. */
static void blocked_thread(void) {
    cl_event gate = clCreateUserEvent(context, NULL);
    pthread_t reader;
    buffer = buffer_of(sizeof numbers, numbers);
    pthread_create(&reader, NULL, read_behind, &gate);
    sem_wait(&signal_from_other_thread);
    usleep(20000);
    OK(clEnqueueWriteBuffer(new_queue(0), buffer, CL_TRUE, 0, sizeof numbers, count_from(9, numbers, COUNT), 0, NULL, NULL));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    pthread_join(reader, NULL);
    EXPECT(results[0] == 9);
}

static void *work(void *program) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    cl_command_queue own = new_queue(0);
    cl_kernel kernel = clCreateKernel(program, "advance", NULL);
    for (int round = 0; round < 50; round++) {
        int data[COUNT], salt = rand();
        size_t size = COUNT;
        cl_mem private = buffer_of(sizeof data, count_from(round, data, COUNT));
        SET(kernel, 1, salt);
        SET(kernel, 0, private);
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
        OK(clEnqueueReadBuffer(own, private, CL_FALSE, 0, sizeof data, data, 0, NULL, NULL));
        OK(clReleaseMemObject(private));
        /* The steps do not commute, so the result tells the order of all threads' turns. */
        pthread_mutex_lock(&turn);
        SET(kernel, 0, buffer);
        OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
        OK(clFinish(own));
        pthread_mutex_unlock(&turn);
        EXPECT(data[0] == (int)(round * 3u + salt));
    }
    return NULL;
}

static void threads(void) {
    pthread_t workers[4];
    cl_program program = program_of("kernel void advance(global uint* x, uint n) { x[get_global_id(0)] = x[get_global_id(0)] * 3 + n; }", NULL);
    buffer = buffer_of(sizeof numbers, numbers);
    for (int i = 0; i < 4; i++) pthread_create(&workers[i], NULL, work, program);
    for (int i = 0; i < 4; i++) pthread_join(workers[i], NULL);
    number_at(buffer, 0);
}

/* It prints the references of an event whose read has not ended. */
static void references(void) {
    cl_event gate = clCreateUserEvent(context, NULL), event;
    cl_uint count;
    buffer = buffer_of(sizeof numbers, numbers);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof results, results, 1, &gate, &event));
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
    printf("%u\n", count);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
}

static void killed(void) {
    buffer = buffer_of(sizeof numbers, count_from(0, numbers, COUNT));
    add(kernel_of(ADD, "add"), buffer, 1, COUNT);
    EXPECT(number_at(buffer, 0) == 1);
    raise(SIGKILL);
}

MAIN(SCENE(late_reads), SCENE(reads_on_old_mesa), SCENE(relay), SCENE(read_into_map), SCENE(user_events),
     SCENE(out_of_order), SCENE(failed_event), SCENE(overtaking_failure), SCENE(blocked_thread), SCENE(threads),
     SCENE(references), SCENE(killed))
