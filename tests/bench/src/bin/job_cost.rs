//! Times the kinds of call that give a tool work to do, through any OpenCL library, on its first device.
//!
//! Usage: `job_cost LIBRARY TIMES JOB...`. It prints `job nanoseconds` for one turn of each job. A job is a name in
//! `run`, and some take a number after a colon.

use clforge::{loading::Module, sys::*};
use std::{
    env, fs, hint,
    ptr::{null, null_mut},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::Instant,
};

/// Each job calls `clFinish` after this many turns, as a program does after a frame.
const FRAME: u32 = 1000;
/// A job's time is that of its best batch of `TIMES` turns, which is least likely to have been interrupted.
const BATCHES: u32 = 5;
/// How many transfers of one size are timed.
const WRITES: usize = 101;

/// A context with one of each object. They live until the process ends.
#[derive(Clone, Copy)]
struct Scene<'a> {
    cl: &'a Core,
    device: cl_device_id,
    context: cl_context,
    program: cl_program,
    buffer: cl_mem,
    queue: cl_command_queue,
    kernel: cl_kernel,
    times: u32,
}

// SAFETY: OpenCL's objects may be used from any thread, and each thread sets the arguments of a kernel of its own.
unsafe impl Sync for Scene<'_> {}

#[track_caller]
fn expect_success(status: cl_int) {
    assert_eq!(status, CL_SUCCESS);
}

fn resident_bytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0
}

// SAFETY, for each block below: the scene's handles are live, each other handle is used only before its release, and
// each pointer is to a local variable of the size that the command takes.
impl Scene<'_> {
    fn new_buffer(&self) -> cl_mem {
        // SAFETY: see above.
        unsafe { self.cl.clCreateBuffer(self.context, CL_MEM_READ_WRITE, 4096, null_mut(), null_mut()) }
    }

    fn new_queue(&self) -> cl_command_queue {
        // SAFETY: see above.
        unsafe { self.cl.clCreateCommandQueue(self.context, self.device, 0, null_mut()) }
    }

    fn new_kernel(&self) -> cl_kernel {
        // SAFETY: see above.
        unsafe { self.cl.clCreateKernel(self.program, c"idle".as_ptr(), null_mut()) }
    }

    /// The same context and buffer, with a new queue, and a new kernel that is ready to launch.
    fn with_own_queue(&self) -> Self {
        let scene = Self { queue: self.new_queue(), kernel: self.new_kernel(), ..*self };
        expect_success(scene.set(0, self.buffer) | scene.set(1, 1_u64) | scene.set(2, 1_i32));
        scene
    }

    fn set<T>(&self, index: cl_uint, value: T) -> cl_int {
        // SAFETY: see above.
        unsafe { self.cl.clSetKernelArg(self.kernel, index, size_of::<T>(), (&raw const value).cast()) }
    }

    fn launch(&self, wait_list: &[cl_event], event: Option<&mut cl_event>) -> cl_int {
        let (count, list) =
            (wait_list.len() as cl_uint, if wait_list.is_empty() { null() } else { wait_list.as_ptr() });
        let event = event.map_or(null_mut(), |event| event);
        // SAFETY: see above.
        unsafe { self.cl.clEnqueueNDRangeKernel(self.queue, self.kernel, 1, null(), &64, null(), count, list, event) }
    }

    fn launch_with_event(&self, wait_list: &[cl_event]) -> cl_event {
        let mut event = null_mut();
        expect_success(self.launch(wait_list, Some(&mut event)));
        event
    }

    /// The nanoseconds of one turn, which gives a status.
    fn time(&self, mut turn: impl FnMut(u32) -> cl_int) -> f64 {
        let mut frames = |frames: u32| {
            let start = Instant::now();
            for _ in 0..frames {
                let status = (0..FRAME).fold(CL_SUCCESS, |status, number| status | turn(number));
                // SAFETY: see above.
                expect_success(status | unsafe { self.cl.clFinish(self.queue) });
            }
            start.elapsed().as_secs_f64() * 1e9 / f64::from(frames * FRAME)
        };
        frames(1);
        (0..BATCHES).map(|_| frames(self.times.div_ceil(FRAME))).fold(f64::INFINITY, f64::min)
    }

    /// Times a blocking read and a launch whose event is asked for its count, while other commands cannot start.
    fn time_beside_pending(&self, queues: usize, commands_on_each: usize) -> f64 {
        let (cl, mut bytes, mut count) = (self.cl, [0_u8; 64], 0_u32);
        // SAFETY: see above.
        unsafe {
            let gate = cl.clCreateUserEvent(self.context, null_mut());
            let blocked: Vec<_> = (0..queues).map(|_| self.with_own_queue()).collect();
            for scene in &blocked {
                (0..commands_on_each).for_each(|_| expect_success(scene.launch(&[gate], None)));
            }
            let last = blocked[0].launch_with_event(&[gate]);
            let time = self.time(|_| {
                let into = bytes.as_mut_ptr().cast();
                cl.clEnqueueReadBuffer(self.queue, self.buffer, CL_TRUE, 0, 64, into, 0, null(), null_mut())
                    | cl.clGetEventInfo(last, CL_EVENT_REFERENCE_COUNT, 4, (&raw mut count).cast(), null_mut())
            });
            expect_success(
                cl.clSetUserEventStatus(gate, CL_COMPLETE) | cl.clReleaseEvent(gate) | cl.clReleaseEvent(last),
            );
            time
        }
    }

    /// Times a write that does not block and the wait for it. A real driver's threads make that vary, so the median counts.
    fn time_write(&self, size: usize) -> f64 {
        let (cl, data) = (self.cl, vec![1_u8; size]);
        // SAFETY: see above.
        unsafe {
            let buffer = cl.clCreateBuffer(self.context, CL_MEM_READ_WRITE, size, null_mut(), null_mut());
            let turn = |_| {
                let (start, from) = (Instant::now(), data.as_ptr().cast());
                let status =
                    cl.clEnqueueWriteBuffer(self.queue, buffer, CL_FALSE, 0, size, from, 0, null(), null_mut());
                expect_success(status | cl.clFinish(self.queue));
                start.elapsed().as_secs_f64() * 1e9
            };
            let mut times: Vec<_> = (0..WRITES).map(turn).collect();
            expect_success(cl.clReleaseMemObject(buffer));
            *times.select_nth_unstable_by(WRITES / 2, f64::total_cmp).1
        }
    }

    /// Two threads retain one buffer, set it as an argument, launch and release it.
    fn time_on_threads(&self) -> f64 {
        let arrivals = AtomicU32::new(0);
        let work = || {
            let (cl, scene) = (self.cl, self.with_own_queue());
            // Without this, the best batch would be one in which the other thread did not run.
            let meet_other_thread = || {
                let both = (arrivals.fetch_add(1, Relaxed) / 2 + 1) * 2;
                while arrivals.load(Relaxed) < both {
                    hint::spin_loop();
                }
            };
            // SAFETY: see above.
            scene.time(|turn| unsafe {
                if turn == 0 {
                    meet_other_thread();
                }
                cl.clRetainMemObject(scene.buffer)
                    | scene.set(0, scene.buffer)
                    | scene.launch(&[], None)
                    | cl.clReleaseMemObject(scene.buffer)
            })
        };
        thread::scope(|scope| {
            let other = scope.spawn(work);
            work().max(other.join().unwrap())
        })
    }

    fn run(&self, job: &str, number: usize) -> f64 {
        let Self { cl, queue, buffer, .. } = *self;
        // SAFETY: see above.
        unsafe {
            match job {
                "buffer" => self.time(|_| cl.clReleaseMemObject(self.new_buffer())),
                "kernel" => self.time(|_| cl.clReleaseKernel(self.new_kernel())),
                "queue" => self.time(|_| cl.clReleaseCommandQueue(self.new_queue())),
                "event" => self.time(|_| cl.clReleaseEvent(self.launch_with_event(&[]))),
                "launch" => self.time(|_| self.launch(&[], None)),
                "wait-list" => {
                    let events = [(); 16].map(|()| self.launch_with_event(&[]));
                    let time = self.time(|_| self.launch(&events, None));
                    events.iter().for_each(|&event| expect_success(cl.clReleaseEvent(event)));
                    time
                }
                "argument-4" => self.time(|turn| self.set(2, turn)),
                "argument-8" => self.time(|turn| self.set(1, u64::from(turn) << 24)),
                // Only the main thread's heap is known to stay mapped.
                "argument-heap" => thread::scope(|scope| {
                    let work = || {
                        // A small block may be one of the main thread's that this thread has freed.
                        let (cl, kernel, values) = (self.cl, self.kernel, vec![1_i32; 1000]);
                        self.time(|_| cl.clSetKernelArg(kernel, 2, 4, values.as_ptr().cast()))
                    };
                    scope.spawn(work).join().unwrap()
                }),
                "write" => self.time_write(number),
                "argument-buffer" => {
                    let buffers = [(); 16].map(|()| self.new_buffer());
                    let time = self.time(|turn| self.set(0, buffers[turn as usize % buffers.len()]));
                    expect_success(self.set(0, buffer));
                    buffers.iter().for_each(|&buffer| expect_success(cl.clReleaseMemObject(buffer)));
                    time
                }
                "map" => self.time(|_| {
                    let mapped = cl.clEnqueueMapBuffer(
                        queue,
                        buffer,
                        CL_TRUE,
                        CL_MAP_READ,
                        0,
                        64,
                        0,
                        null(),
                        null_mut(),
                        null_mut(),
                    );
                    cl.clEnqueueUnmapMemObject(queue, buffer, mapped, 0, null(), null_mut())
                }),
                "query" => {
                    let mut size = 0_usize;
                    self.time(|_| {
                        cl.clGetMemObjectInfo(
                            buffer,
                            CL_MEM_SIZE,
                            size_of::<usize>(),
                            (&raw mut size).cast(),
                            null_mut(),
                        )
                    })
                }
                "threads" => self.time_on_threads(),
                "queues" => self.time_beside_pending(number, 1),
                "pending" => self.time_beside_pending(1, number),
                // This one gives bytes, and not nanoseconds.
                "live" => {
                    let before = resident_bytes();
                    let buffers: Vec<_> = (0..number).map(|_| self.new_buffer()).collect();
                    let each = (resident_bytes() - before) / number as f64;
                    buffers.iter().for_each(|&buffer| expect_success(cl.clReleaseMemObject(buffer)));
                    each
                }
                other => panic!("no job is named {other}"),
            }
        }
    }
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [library, times, jobs @ ..] = &arguments[..] else { panic!("usage: job_cost LIBRARY TIMES JOB...") };
    let (mut platform, mut device) = (null_mut(), null_mut());
    // SAFETY: the user names an OpenCL library, whose functions have their commands' signatures. Each output is writable.
    unsafe {
        let module = Module::open(library.as_ref()).unwrap();
        let cl = &Core::load(|name| module.symbol(name));
        expect_success(cl.clGetPlatformIDs(1, &mut platform, null_mut()));
        expect_success(cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
        let context = cl.clCreateContext(null(), 1, &device, None, null_mut(), null_mut());
        let source = c"kernel void idle(global int *out, ulong wide, int narrow) {}";
        let program = cl.clCreateProgramWithSource(context, 1, &mut source.as_ptr(), null(), null_mut());
        expect_success(cl.clBuildProgram(program, 1, &device, null(), None, null_mut()));
        let (nothing, times) = (null_mut(), times.parse().unwrap());
        let mut scene = Scene { cl, device, context, program, buffer: nothing, queue: nothing, kernel: nothing, times };
        scene.buffer = scene.new_buffer();
        let scene = scene.with_own_queue();
        for job in jobs {
            let (name, number) = job.split_once(':').unwrap_or((job, "0"));
            println!("{job} {}", scene.run(name, number.parse().unwrap()));
        }
    }
}
