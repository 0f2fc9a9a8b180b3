//! Buffers and images that a CPU device keeps in the program's own memory, as `CL_MEM_USE_HOST_PTR` lets it.
//!
//! OpenCL asks for a map before the host touches that memory. On a CPU a plain store works too, and programs rely on
//! it. So we keep hashes of the memory as the last command left it, and record the parts that differ before the next.

use crate::{Process, copy_of, copy_with_outputs, notes::Notes, pending::Duty, pointer};
use clforge::{
    layer::{Call, Next},
    query,
    sys::{
        meta::{Extent, Handle, Kind, Length, ParamRole, types},
        *,
    },
};
use clforge_capture_format::{HostSpan, RecordedCall, Treatment, data::hash, host_parameters, host_span, topic};
use clforge_support::{life, lock, memory, queries};
use rustc_hash::FxHashMap;
use std::{
    ops::Range,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Each part of this size has a hash of its own, so a command costs only the parts that it can reach.
const PART_SIZE: u64 = 64 << 10;

#[derive(Default)]
pub struct HostBacked {
    state: Mutex<State>,
    /// It spares most programs the lock.
    was_ever_used: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Each such object by its handle, and each sub-buffer and image that is made from one.
    objects: FxHashMap<u64, Object>,
    /// For each kernel, those objects among its arguments, by the arguments' numbers.
    arguments: FxHashMap<u64, FxHashMap<u64, u64>>,
}

struct Object {
    /// The program's references, and one for each object that is made from it.
    references: u64,
    parent: Option<u64>,
    memory: Arc<Memory>,
    /// The addresses that it covers.
    addresses: Range<u64>,
}

/// The host memory that the program gave to one object.
struct Memory {
    /// That object's handle.
    owner: u64,
    is_image: bool,
    span: HostSpan,
    parts: Mutex<Vec<Part>>,
}

#[derive(Clone, Default)]
struct Part {
    hash: u128,
    /// How many commands that reach it have not been seen to end. Until then, a change may be theirs.
    users: u64,
}

/// The parts that one command can reach. Once their object is released, the program may free the memory.
pub struct Use {
    memory: Weak<Memory>,
    parts: Range<usize>,
}

impl Memory {
    fn new(owner: u64, is_image: bool, span: HostSpan) -> Self {
        let count = (span.layout.bytes as u64).div_ceil(PART_SIZE) as usize;
        let memory = Self { owner, is_image, span, parts: Mutex::new(vec![Part::default(); count]) };
        memory.rehash_idle_parts(&mut lock(&memory.parts), 0..count);
        memory
    }

    fn addresses_of_part(&self, index: usize) -> Range<u64> {
        let start = self.span.address + index as u64 * PART_SIZE;
        start..self.span.bounds().end.min(start + PART_SIZE)
    }

    /// The parts that hold these addresses. Those of other memory have none.
    fn parts_at(&self, addresses: Range<u64>) -> Range<usize> {
        let bounds = self.span.bounds();
        let [start, end] = [addresses.start, addresses.end].map(|it| it.clamp(bounds.start, bounds.end) - bounds.start);
        if start < end { (start / PART_SIZE) as usize..end.div_ceil(PART_SIZE) as usize } else { 0..0 }
    }

    /// Takes anew the hashes of the parts in `range` that no command uses, and returns those that have changed.
    fn rehash_idle_parts(&self, parts: &mut [Part], range: Range<usize>) -> Vec<usize> {
        let (mut changed, mut bytes) = (Vec::new(), Vec::new());
        for index in range {
            if parts[index].users == 0 {
                let Range { start, end } = self.addresses_of_part(index);
                bytes.clear();
                memory::append(start, (end - start) as usize, &mut bytes);
                let now = hash(&bytes);
                if parts[index].hash != now {
                    parts[index].hash = now;
                    changed.push(index);
                }
            }
        }
        changed
    }

    /// Records these parts. Of an image it records all pixels, since a part is no region of it.
    fn note_stores(&self, notes: &Notes, changed: &[usize]) {
        if self.is_image {
            if !changed.is_empty()
                && let Some(pixels) = notes.snapshot(self.span.runs(), |_| {})
            {
                notes.write(topic::DIRECT_WRITE, &[self.owner, 0], &pixels.0);
            }
            return;
        }
        for &index in changed {
            let Range { start, end } = self.addresses_of_part(index);
            if let Some(bytes) = notes.snapshot_of_run(start, end - start) {
                notes.write(topic::DIRECT_WRITE, &[self.owner, start - self.span.address], &bytes.0);
            }
        }
    }
}

impl Use {
    /// The command has ended, so what the memory holds now is no store of the program's.
    pub fn end(self) {
        let Some(memory) = self.memory.upgrade() else { return };
        let mut parts = lock(&memory.parts);
        for part in &mut parts[self.parts.clone()] {
            part.users -= 1;
        }
        memory.rehash_idle_parts(&mut parts, self.parts);
    }
}

impl State {
    /// The memory and the addresses that a command can reach. `mapped` are those of the map that it ends, if any.
    fn reach_of(&self, call: &RecordedCall, mapped: Option<Range<u64>>) -> Vec<(Arc<Memory>, Range<u64>)> {
        let mut reach = Vec::new();
        if let Some(arguments) = self.arguments.get(&call.handle(Handle::cl_kernel)) {
            let objects = arguments.values().filter_map(|handle| self.objects.get(handle));
            reach.extend(objects.map(|object| (Arc::clone(&object.memory), object.addresses.clone())));
        }
        for (position, param) in call.info().params.iter().enumerate() {
            if matches!(param.ty.kind, Kind::Handle(Handle::cl_mem))
                && let Some(object) = self.objects.get(&call.bits(position))
            {
                let addresses = match (param.extent, &mapped) {
                    (_, Some(mapped)) => mapped.clone(),
                    (Some(Extent::Bytes { offset, size }), None) => {
                        let start = object.addresses.start.saturating_add(call.size(offset) as u64);
                        start..start.saturating_add(call.size(size) as u64)
                    }
                    _ => object.addresses.clone(),
                };
                reach.push((Arc::clone(&object.memory), addresses));
            }
        }
        reach
    }

    /// Adds a sub-buffer or an image, if its parent is here. Without a region it covers all of the parent.
    fn add_child(&mut self, handle: u64, parent: u64, region: Option<cl_buffer_region>) {
        let Some(object) = self.objects.get_mut(&parent) else { return };
        object.references += 1;
        let (memory, mut addresses) = (Arc::clone(&object.memory), object.addresses.clone());
        if let Some(cl_buffer_region { origin, size }) = region {
            addresses.start += origin as u64;
            addresses.end = addresses.start + size as u64;
        }
        self.objects.insert(handle, Object { references: 1, parent: Some(parent), memory, addresses });
    }

    fn retain(&mut self, handle: u64) {
        if let Some(object) = self.objects.get_mut(&handle) {
            object.references += 1;
        }
    }

    fn release(&mut self, handle: u64) {
        let Some(object) = self.objects.get_mut(&handle) else { return };
        object.references -= 1;
        if object.references == 0
            && let Some(Object { parent: Some(parent), .. }) = self.objects.remove(&handle)
        {
            self.release(parent);
        }
    }

    fn set_argument(&mut self, call: &Call) {
        let (kernel, info) = (call.bits(0), call.command().info());
        let index = info.position(ParamRole::ArgumentIndex).map_or(0, |position| call.bits(position));
        match handle_in_argument(call) {
            Some(object) if self.objects.contains_key(&object) => {
                self.arguments.entry(kernel).or_default().insert(index, object);
            }
            _ => {
                if let Some(arguments) = self.arguments.get_mut(&kernel) {
                    arguments.remove(&index);
                }
            }
        }
    }

    /// A kernel that is cloned from another starts with that one's arguments.
    fn copy_arguments(&mut self, call: &RecordedCall) {
        if let Some(arguments) = self.arguments.get(&call.handle(Handle::cl_kernel)) {
            self.arguments.insert(call.result, arguments.clone());
        }
    }
}

impl HostBacked {
    /// It must come before the call, after which another thread may get the same handle.
    pub fn release(&self, handle: Handle, object: u64) {
        if handle == Handle::cl_mem && self.was_ever_used.load(Relaxed) {
            lock(&self.state).release(object);
        }
    }
}

impl Process {
    /// Records what the program has stored in the memory of a command that it is about to enqueue.
    /// The uses that it returns must go to [`Self::watch_uses`].
    pub fn begin_uses(&self, treatment: Treatment, call: &Call) -> Vec<Use> {
        if !self.host_backed.was_ever_used.load(Relaxed) {
            return Vec::new();
        }
        let call = copy_of(call);
        let mapped = if treatment == Treatment::Unmap { self.maps.addresses_of(&call) } else { None };
        let reach = lock(&self.host_backed.state).reach_of(&call, mapped);
        let begin = |(memory, addresses): (Arc<Memory>, Range<u64>)| {
            let (range, mut parts) = (memory.parts_at(addresses), lock(&memory.parts));
            // What the program has stored in a map is the unmap's own data.
            if treatment != Treatment::Unmap {
                memory.note_stores(&self.notes, &memory.rehash_idle_parts(&mut parts, range.clone()));
            }
            for part in &mut parts[range.clone()] {
                part.users += 1;
            }
            Use { memory: Arc::downgrade(&memory), parts: range }
        };
        reach.into_iter().map(begin).collect()
    }

    /// Has the uses of a call that has been made end when its command does.
    pub fn watch_uses(&self, next: &Next, call: &mut Call, uses: Vec<Use>, is_blocking: bool) {
        if uses.is_empty() || is_blocking || call.proceed() != CL_SUCCESS {
            uses.into_iter().for_each(Use::end);
        } else if let Err(reason) = self.pending.add(next, &copy_with_outputs(call), Duty::HostBacked(uses)) {
            self.notes.obstacle(call.command(), &reason);
        }
    }

    /// Learns from a call that has succeeded.
    pub fn follow_host_backed(&self, next: &Next, treatment: Treatment, call: &mut Call) {
        let state = || lock(&self.host_backed.state);
        match treatment {
            Treatment::MakeMemory => self.add_host_backed(next, &copy_with_outputs(call)),
            _ if !self.host_backed.was_ever_used.load(Relaxed) => {}
            Treatment::Retain(Handle::cl_mem) => state().retain(call.bits(0)),
            Treatment::SetArgument => state().set_argument(call),
            Treatment::MakeKernels => state().copy_arguments(&copy_with_outputs(call)),
            _ => {}
        }
    }

    fn add_host_backed(&self, next: &Next, call: &RecordedCall) {
        let (handle, HostBacked { state, was_ever_used }) = (call.result, &self.host_backed);
        let uses_host_memory = call.bits_of_type(types::cl_mem_flags).is_some_and(|it| it & CL_MEM_USE_HOST_PTR != 0);
        if uses_host_memory {
            let Some((position, _, extent)) = host_parameters(call.info()).next() else { return };
            let span = host_span(call, position, extent, |_| Err("no other image tells its layout".into()));
            // SAFETY: the driver has just made the object.
            if let (Ok(Some(span)), Ok(true)) = (span, unsafe { is_on_cpus(next, handle) })
                && !self.shared_memory.contains(span.address)
            {
                let memory = Arc::new(Memory::new(handle, !matches!(extent, Extent::Bytes { .. }), span));
                let object = Object { references: 1, parent: None, memory, addresses: span.bounds() };
                lock(state).objects.insert(handle, object);
                was_ever_used.store(true, Relaxed);
            }
        } else if was_ever_used.load(Relaxed) {
            // SAFETY: the driver has just made the object.
            let parent = unsafe { queries::answer(next, pointer(handle), query::CL_MEM_ASSOCIATED_MEMOBJECT) };
            if let (Ok(parent), Ok(region)) = (parent, call.sub_buffer_region()) {
                lock(state).add_child(handle, parent.addr() as u64, region);
            }
        }
    }
}

/// Whether all devices of a memory object's context are CPUs.
///
/// # Safety
///
/// The object must be live.
unsafe fn is_on_cpus(next: &Next, object: u64) -> clforge::Result<bool> {
    // SAFETY: the object is live, and the other handles are the driver's own answers.
    life::own_calls(|| unsafe {
        for device in queries::answer(
            next,
            queries::answer(next, pointer(object), query::CL_MEM_CONTEXT)?,
            query::CL_CONTEXT_DEVICES,
        )? {
            if queries::answer(next, device, query::CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_CPU == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// The bytes of a kernel's argument, if they have the size of a handle.
fn handle_in_argument(call: &Call) -> Option<u64> {
    let info = call.command().info();
    let value = info.position(ParamRole::ArgumentBytes)?;
    match info.params[value].length {
        Length::Param(size) if call.bits(size) == size_of::<cl_mem>() as u64 => {
            memory::word(call.bits(value), size_of::<cl_mem>())
        }
        _ => None,
    }
}
