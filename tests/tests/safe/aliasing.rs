//! Attempts to make safe code race, hang or use memory that was given back. The mock notes each race as a misuse.

use crate::{
    assert_refused,
    scenarios::{Rig, full_mock},
};
use clforge::{sys::*, *};
use clforge_scripted::Mock;
use std::{
    mem,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    task::{self, Wake, Waker},
    thread,
};

pub fn rig() -> (Mock, Rig, Buffer<u8>) {
    let mock = full_mock("3.0");
    let rig = Rig::on(mock).unwrap();
    let buffer = Buffer::zeroed(&rig.context, Access::ReadWrite, 8).unwrap();
    (mock, rig, buffer)
}

/// Random commands on overlapping views and sub-buffers have the effect of running one after another.
#[test]
fn commands_on_many_queues_act_in_the_order_of_their_calls() -> Result<()> {
    for seed in 0..30 {
        let (mock, rig, _) = rig();
        let unordered =
            Queue::with_options(&rig.context, &rig.device, QueueOptions { out_of_order: true, profiling: false })?;
        let queues = [&rig.queue, &rig.other_queue, &unordered];
        let whole = Buffer::<u8>::zeroed(&rig.context, Access::ReadWrite, 32)?;
        let (upper, mut model) = (whole.sub_buffer(16..)?, [0_u8; 32]);
        let (mut random, mut reads) = (fastrand::Rng::with_seed(seed), Vec::new());
        for step in 1..40 {
            let (queue, start) = (queues[random.usize(..3)], random.usize(..29));
            let view = if start >= 16 && random.bool() {
                upper.view(start - 16..start - 12)
            } else {
                whole.view(start..start + 4)
            }?;
            let range = start..start + 4;
            match random.u8(..5) {
                0 => (_, _) = (queue.fill(&view, step, &[])?, model[range].fill(step)),
                1 => (_, _) = (queue.write_async(&view, 0, vec![step; 4], &[])?, model[range].fill(step)),
                2 if start >= 4 => (_, _) = (queue.copy(&view, &whole, &[])?, model.copy_within(range, 0)),
                3 if step % 4 == 1 => (_, _) = (queue.write(&view, 0, &[step; 4], &[])?, model[range].fill(step)),
                3 if step % 4 == 0 => assert_eq!(*queue.map(&view, &[])?, model[range]),
                _ => reads.push((queue.read_async(&view, 0, vec![0; 4], &[])?, model[range].to_vec())),
            }
        }
        random.shuffle(&mut reads);
        for (read, expected) in reads {
            assert_eq!(read.wait()?, expected, "seed {seed}");
        }
        assert_eq!(mock.world().misuses, [""; 0]);
    }
    Ok(())
}

#[test]
fn threads_that_copy_in_opposite_directions_neither_race_nor_deadlock() {
    let (mock, rig, first) = rig();
    let second = Buffer::zeroed(&rig.context, Access::ReadWrite, 8).unwrap();
    thread::scope(|scope| {
        for (queue, source, target) in [(&rig.queue, &first, &second), (&rig.other_queue, &second, &first)] {
            scope.spawn(move || {
                mock.enter();
                for _ in 0..100 {
                    queue.copy(source, target, &[]).unwrap();
                    queue.write(source, 0, &[1], &[]).unwrap();
                }
            });
        }
    });
    assert_eq!(mock.world().misuses, [""; 0]);
}

pub fn until_called(mock: Mock, name: &str) {
    while !mock.world().calls.contains(&name) {
        thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// The gate is unknown to the rig's `Context`, so the first read blocks in the driver, as behind a long kernel.
#[test]
fn a_write_waits_for_a_read_on_a_busy_queue_but_a_read_does_not() -> Result<()> {
    let (mock, Rig { context, queue, other_queue, .. }, buffer) = rig();
    // SAFETY: the context is live.
    let gate = UserEvent::new(&unsafe { Context::from_raw(mock.library, context.as_raw()) }?)?;
    queue.marker(&gate)?;
    thread::scope(|scope| {
        let held_up = scope.spawn(|| {
            mock.enter();
            queue.read_to_vec(&buffer, &[])
        });
        until_called(mock, "clEnqueueReadBuffer");
        assert_eq!(other_queue.read_to_vec(&buffer, &[])?, [0; 8]);
        let writer = scope.spawn(|| {
            mock.enter();
            other_queue.fill(&buffer, 1, &[])?.wait()
        });
        thread::sleep(std::time::Duration::from_millis(20));
        assert!(!held_up.is_finished() && !writer.is_finished());
        gate.complete()?;
        assert_eq!(held_up.join().unwrap()?, [0; 8]);
        writer.join().unwrap()
    })
}

#[test]
fn a_thread_can_queue_a_write_before_it_sets_the_event_that_a_blocking_read_waits_for() -> Result<()> {
    let (mock, Rig { context, queue, other_queue, .. }, buffer) = rig();
    let gate = UserEvent::new(&context)?;
    queue.marker(&gate)?;
    thread::scope(|scope| {
        let held_up = scope.spawn(|| {
            mock.enter();
            queue.read_to_vec(&buffer, &[])
        });
        until_called(mock, "clEnqueueReadBuffer");
        let filled = other_queue.fill(&buffer, 1, &[])?;
        gate.complete()?;
        filled.wait()?;
        assert_eq!(held_up.join().unwrap()?, [0; 8]);
        Ok(())
    })
}

#[test]
fn a_read_leaves_its_wait_list_to_the_device_and_flushes_the_other_queue() -> Result<()> {
    let (mock, Rig { queue, other_queue, .. }, buffer) = rig();
    let event = other_queue.marker(&[])?;
    let (calls, result) = mock.calls(|| queue.read(&buffer, 0, &mut [0], &event));
    let calls = Vec::from_iter(calls.into_iter().filter(|name| *name != "clGetEventInfo"));
    assert_eq!(calls, ["clFlush", "clEnqueueReadBuffer"]);
    result
}

#[test]
fn a_map_excludes_what_would_change_or_see_it_even_if_it_is_leaked() -> Result<()> {
    let (mock, Rig { context, queue, .. }, buffer) = rig();
    let (part, image) = (buffer.sub_buffer(4..)?, Image::from_buffer(&buffer, crate::RGBA8, [1])?);
    let mut kernel = crate::kernel(&context, "kernel void k(global uchar* x) {}");
    // SAFETY: the mock runs nothing.
    let mut launch = || unsafe { queue.launch_with(&mut kernel, 1, (&part,), &[]) };

    let head = buffer.view(..1)?;
    let reading = queue.map(&head, &[])?;
    queue.read(&part, 0, &mut [0], &[])?;
    assert_refused(queue.fill(&part, 0, &[]), "mapped for reading");
    assert_refused(queue.write_image(&image, image.whole(), &[0_u32], &[]), "mapped for reading");
    assert_refused(queue.map_mut(&part, &[]), "mapped for reading");
    assert_refused(launch(), "kernel `k`, argument 0: the memory is mapped for reading");
    drop(reading);
    launch()?;

    mem::forget(queue.map_mut(&head, &[])?);
    assert_refused(queue.read(&part, 0, &mut [0], &[]), "mapped for writing");
    assert_refused(queue.map(&buffer, &[]), "mapped for writing");
    assert_refused(launch(), "mapped for writing");
    assert_eq!(mock.world().misuses, [""; 0]);
    Ok(())
}

/// The second write is cancelled while the first, which it waits for, is still to run.
#[test]
fn a_map_waits_for_a_write_that_a_failed_one_was_behind() -> Result<()> {
    let (mock, Rig { context, queue, other_queue, .. }, buffer) = rig();
    let (slow, doomed) = (UserEvent::new(&context)?, UserEvent::new(&context)?);
    queue.fill(&buffer, 1, &slow)?;
    let cancelled = other_queue.fill(&buffer, 2, &doomed)?;
    doomed.fail(CL_OUT_OF_RESOURCES)?;
    assert!(cancelled.wait().is_err());
    thread::scope(|scope| {
        let mapper = scope.spawn(|| {
            mock.enter();
            let _mapped = other_queue.map(&buffer, &[]).unwrap();
            mock.world().unfinished_commands()
        });
        until_called(mock, "clEnqueueMapBuffer");
        thread::sleep(std::time::Duration::from_millis(20));
        slow.complete()?;
        assert_eq!(mapper.join().unwrap(), 0);
        Ok(())
    })
}

#[test]
fn a_transfer_that_is_dropped_or_leaked_keeps_its_memory_while_the_command_runs() -> Result<()> {
    let (mock, Rig { context, queue, .. }, buffer) = rig();
    let gate = UserEvent::new(&context)?;
    let [dropped, leaked] = [[1_u8; 8], [2; 8]].map(Arc::<[u8]>::from);
    let (calls, ()) = mock.calls(|| drop(queue.write_async(&buffer, 0, dropped.clone(), &gate)));
    mem::forget(queue.write_async(&buffer, 0, leaked.clone(), &[])?);
    assert!(!calls.contains(&"clWaitForEvents"));
    assert_eq!([&dropped, &leaked].map(Arc::strong_count), [2, 2]);
    gate.complete()?;
    mock.finish_commands();
    assert_eq!([&dropped, &leaked].map(Arc::strong_count), [1, 2]);
    Ok(())
}

#[test]
fn memory_is_not_given_back_while_the_driver_will_not_tell() -> Result<()> {
    let (mock, Rig { queue, .. }, buffer) = rig();
    let read = queue.read_async(&buffer, 0, vec![9; 8], &[])?;
    mock.fail_next(usize::MAX);
    assert_eq!(read.wait().unwrap_err().memory, None);
    mock.world().failing = None;
    mock.finish_commands();

    let next = mock.world().commands_queued;
    mock.world().failing_command = Some(next);
    let failure = queue.read_async(&buffer, 0, vec![9; 8], &[])?.wait().unwrap_err();
    assert_eq!((failure.error.status(), failure.memory), (Some(CL_OUT_OF_RESOURCES), Some(vec![9; 8])));
    queue.write(&buffer, 0, &[1], &[])
}

#[test]
#[cfg(unix)]
fn a_borrow_that_cannot_be_ended_aborts() {
    use clforge_tests::Run;
    if clforge_tests::is_rerun() {
        let (mock, Rig { queue, .. }, buffer) = rig();
        let mut into = [0];
        // SAFETY: the transfer is dropped.
        let _transfer = unsafe { queue.start_read(&buffer, 0, &mut into, &[]) }.unwrap();
        return mock.fail_next(usize::MAX);
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--nocapture", "--exact", thread::current().name().unwrap()]).env("CLFORGE_TEST_RERUN", "1");
    let finished = child.current_dir(tempfile::tempdir().unwrap().path()).finish();
    assert!(finished.status.code().is_none() && finished.stderr.contains("cannot be given back"), "{finished:?}");
}

#[test]
fn shared_memory_outlives_its_launch_and_its_kernel_argument() -> Result<()> {
    let (mock, Rig { context, queue, .. }, _) = rig();
    let mut kernel = crate::kernel(&context, "kernel void k(global uchar* x) {}");
    let svm = Svm::<u8>::zeroed(&queue, Granularity::Coarse, 8)?;
    kernel.set_arg(0, &svm)?;
    assert_refused(queue.free_svm(svm, &[]), "a kernel has it");
    // SAFETY: the mock runs nothing.
    unsafe { queue.launch(&mut kernel, 1, &[]) }?;
    assert!(!mock.calls(|| kernel.clear_args()).0.contains(&"clSVMFree"));
    assert!(mock.calls(|| mock.finish_commands()).0.contains(&"clSVMFree"));
    assert_eq!(mock.world().misuses, [""; 0]);
    Ok(())
}

#[test]
fn rusticl_is_not_asked_about_an_event_from_its_own_callback() -> Result<()> {
    for (name, is_asked) in [("rusticl", false), ("Acme", true)] {
        let (mock, (sender, results)) = (Mock::new(), mpsc::channel());
        mock.device(mock.platform(name, "3.0"), CL_DEVICE_TYPE_GPU, "Rocket");
        let (_, queue) = crate::open(&mock.library.devices()[0]);
        let event = queue.marker(&[])?;
        event.clone().on_complete(move |result| _ = sender.send((result, event.is_complete())))?;
        let (calls, ()) = mock.calls(|| mock.finish_commands());
        assert_eq!((results.try_recv().unwrap(), calls.contains(&"clGetEventInfo")), ((Ok(()), Ok(true)), is_asked));
    }
    Ok(())
}

#[test]
fn a_callback_may_panic_and_drop_everything_but_not_block() -> Result<()> {
    let (mock, rig, buffer) = rig();
    let (gate, (sender, results)) = (UserEvent::new(&rig.context)?, mpsc::channel());
    let (event, never) = (rig.queue.fill(&buffer, 1, &gate)?, UserEvent::new(&rig.context)?);
    let pending = rig.other_queue.read_async(&buffer, 0, Pinned::zeroed(&rig.other_queue, 8)?, &[])?;
    event.on_complete(|_| panic!("on purpose"))?;
    event.on_complete(move |_| {
        let Rig { queue, context, device, .. } = &rig;
        _ = sender.send([
            queue.finish(),
            never.wait(),
            queue.read(&buffer, 0, &mut [0], &[]),
            queue.map(&buffer, &[]).map(drop),
            Queue::new(context, device).map(drop),
            Context::new(device).map(drop),
            UserEvent::new(context).map(drop),
            Program::from_source(context, "", "").map(drop),
        ]);
        drop(pending);
    })?;
    drop(event);
    gate.complete()?;
    thread::spawn(move || mock.finish_commands()).join().unwrap();
    for result in results.try_recv().unwrap() {
        assert_refused(result, "a callback cannot");
    }
    assert!(!mock.world().calls.contains(&"clReleaseContext"));
    crate::settle(mock);
    mock.assert_balanced();
    Ok(())
}

#[test]
fn a_user_event_that_is_never_set_fails_what_waits_for_it() -> Result<()> {
    let (mock, rig, buffer) = rig();
    let gate = UserEvent::new(&rig.context)?;
    let (read, event) = (rig.queue.read_async(&buffer, 0, vec![7], &gate)?, gate.event().clone());
    drop(gate);
    assert_eq!(read.wait().unwrap_err().memory, Some(vec![7]));
    assert_eq!(rig.queue.marker(&event).unwrap_err().status(), Some(CL_INVALID_EVENT));
    assert_refused(UserEvent::new(&rig.context)?.fail(CL_RUNNING), "not negative");
    drop((rig, buffer, event));
    mock.assert_balanced();
    Ok(())
}

#[test]
fn a_future_wakes_only_the_task_that_polled_it_last() -> Result<()> {
    struct Count(AtomicUsize);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    let (mock, Rig { queue, .. }, _) = rig();
    let (mut event, counts) = (pin!(queue.marker(&[])?), [0, 0].map(|zero| Arc::new(Count(AtomicUsize::new(zero)))));
    for count in &counts {
        assert!(event.as_mut().poll(&mut task::Context::from_waker(&Waker::from(count.clone()))).is_pending());
    }
    mock.finish_commands();
    assert_eq!(counts.map(|count| count.0.load(SeqCst)), [0, 1]);
    assert_eq!(mock.world().calls.iter().filter(|name| **name == "clSetEventCallback").count(), 1);
    pollster::block_on(event)
}

#[test]
fn ranges_and_rectangles_that_overflow_or_overlap_are_refused_before_the_driver() -> Result<()> {
    let (mock, Rig { context, queue, .. }, _) = rig();
    let buffer = Buffer::<u32>::zeroed(&context, Access::ReadWrite, 16)?;
    let (part, huge) = (buffer.sub_buffer(8..)?, usize::MAX / 4 + 1);
    let (calls, result) = mock.calls(|| {
        assert_refused(buffer.view(..=usize::MAX), "do not fit");
        assert_refused(buffer.view(17..), "do not fit");
        assert_refused(buffer.view((std::ops::Bound::Excluded(3), std::ops::Bound::Excluded(2))), "ends before");
        assert_refused(buffer.sub_buffer(4..4), "cannot have 0");
        assert_refused(buffer.view(1..3)?.cast::<u64>(), "aligned");
        assert_refused(buffer.cast::<[u8; 0]>(), "whole");
        assert_refused(queue.copy(&buffer.view(6..10)?, &part, &[]), "bytes 24..40 overlap the target's 32..48");
        assert_refused(queue.copy(&buffer, &part, &[]), "do not fit");
        assert_refused(queue.fill(&buffer.view(..3)?.cast::<[u32; 3]>()?, [1, 2, 3], &[]), "power of two");
        for rectangle in [
            Rectangle::new([huge, 1]),
            Rectangle::new([1, 1]).source([0, 1], [huge, 2]),
            Rectangle::new([1, 1]).source([0, huge], [4, huge + 1]),
            Rectangle::new([2, 2]).source([3, 0], [4, 4]),
            Rectangle::new([2, 2]).source([0, 3], [4, 5]),
            Rectangle::new([0, 2]),
        ] {
            assert_refused(queue.read_rectangle(&buffer, rectangle, &mut [0; 4], &[]), "in the source");
        }
        assert_refused(queue.read_rectangle(&buffer, Rectangle::new([5]), &mut [0; 4], &[]), "in the target");
        Ok(())
    });
    assert_eq!(calls, [""; 0]);
    result
}

/// PoCL would never end the marker.
#[test]
fn the_context_that_an_event_gives_shares_its_user_events() -> Result<()> {
    let (_, Rig { context, device, queue, .. }, _) = rig();
    let of_dropped_queue = Queue::new(&context, &device)?.marker(&[])?;
    let gate = UserEvent::new(&of_dropped_queue.context()?)?;
    let failed = gate.event().clone();
    gate.fail(CL_OUT_OF_RESOURCES)?;
    assert_eq!(queue.marker(&failed).unwrap_err().status(), Some(CL_OUT_OF_RESOURCES));
    Ok(())
}

#[test]
fn a_map_that_completes_while_its_wait_fails_is_unmapped() -> Result<()> {
    let (mock, rig, buffer) = rig();
    {
        let mut world = mock.world();
        world.needs_no_flush = true;
        // The wait is the call after the map.
        world.failing = Some(world.calls.len() + 1);
    }
    let (calls, mapped) = mock.calls(|| rig.queue.map_mut(&buffer, &[]).map(drop));
    assert_eq!(calls[..2], ["clEnqueueMapBuffer", "clWaitForEvents"]);
    assert_eq!(mapped.unwrap_err().status(), Some(CL_OUT_OF_RESOURCES));
    rig.queue.write(&buffer, 0, &[1], &[])?;
    drop((rig, buffer));
    mock.assert_balanced();
    Ok(())
}
