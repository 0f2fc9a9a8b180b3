use clforge::sys::*;
use std::{
    cell::Cell,
    collections::HashMap,
    ptr,
    sync::{Mutex, PoisonError},
};

thread_local! {
    pub static CURRENT: Cell<Option<&'static Mutex<World>>> = const { Cell::new(None) };
}

/// The type of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
}

/// An object. Its handle is its place in [`World::objects`], from 1.
pub struct Object {
    /// Its type.
    pub kind: Kind,
    /// The application's references.
    pub references: usize,
    /// Its answer to each query.
    pub answers: HashMap<u32, Vec<u8>>,
    /// For a platform, what listing its devices returns. For a device, what a build returns.
    pub status: cl_int,
    pub(crate) parent: usize,
}

/// All that the driver knows.
#[derive(Default)]
pub struct World {
    /// Every object there ever was.
    pub objects: Vec<Object>,
    /// The name of each command that was called.
    pub calls: Vec<&'static str>,
    /// Each call that broke OpenCL's rules.
    pub misuses: Vec<String>,
    /// The place in `calls` of the call that is to fail. Releases and a device's retains never do.
    pub failing: Option<usize>,
    /// The sizes that the next queries report, in place of the true ones.
    pub false_sizes: Vec<usize>,
    /// The index and the bytes of each argument that was set. Local memory has none.
    pub arguments: Vec<(u32, usize, Vec<u8>)>,
    /// The wait list of the last command.
    pub waited_for: Vec<usize>,
    /// The options of the last build.
    pub options: String,
    /// The size of a pixel in any image.
    pub pixel_size: usize,
    pub(crate) transfers_under_way: usize,
}

impl World {
    /// The object behind a handle, live or not.
    pub fn object(&mut self, handle: *mut c_void) -> &mut Object {
        &mut self.objects[handle.addr() - 1]
    }

    pub(crate) fn add(&mut self, kind: Kind, parent: *mut c_void) -> *mut c_void {
        let references = usize::from(!matches!(kind, Kind::Platform | Kind::Device));
        self.objects.push(Object {
            kind,
            references,
            answers: HashMap::new(),
            status: CL_SUCCESS,
            parent: parent.addr(),
        });
        ptr::without_provenance_mut(self.objects.len())
    }

    pub(crate) fn children(&self, kind: Kind, parent: *mut c_void) -> Vec<*mut c_void> {
        let children = (1..).zip(&self.objects).filter(|(_, it)| it.kind == kind && it.parent == parent.addr());
        children.map(|(handle, _)| ptr::without_provenance_mut(handle)).collect()
    }

    /// An object lives while the application holds it, or holds one that was made from it.
    fn is_live(&self, handle: usize) -> bool {
        let object = &self.objects[handle - 1];
        let mut children = (1..).zip(&self.objects).filter(|(_, child)| child.parent == handle);
        matches!(object.kind, Kind::Platform | Kind::Device)
            || object.references != 0
            || children.any(|(child, _)| self.is_live(child))
    }

    pub(crate) fn misuse<T>(&mut self, what: &str) -> Result<T, cl_int> {
        self.misuses.push(format!("{}: {what}", self.calls.last().unwrap()));
        Err(CL_INVALID_VALUE)
    }

    /// The object behind a handle that the application passes.
    pub(crate) fn live(&mut self, kind: Kind, handle: *mut c_void) -> Result<&mut Object, cl_int> {
        let is_of_kind = self.objects.get(handle.addr().wrapping_sub(1)).is_some_and(|it| it.kind == kind);
        if is_of_kind && self.is_live(handle.addr()) { Ok(self.object(handle)) } else { self.misuse("a bad handle") }
    }

    pub(crate) fn create(&mut self, kind: Kind, from: Kind, parent: *mut c_void) -> Result<*mut c_void, cl_int> {
        self.live(from, parent)?;
        Ok(self.add(kind, parent))
    }

    pub(crate) fn count(&mut self, kind: Kind, handle: *mut c_void, change: isize) -> Result<cl_int, cl_int> {
        let object = self.live(kind, handle)?;
        let Some(references) = object.references.checked_add_signed(change) else {
            return self.misuse("one release too many");
        };
        object.references = references;
        Ok(CL_SUCCESS)
    }
}

/// Uses this thread's world.
fn with_world<R>(work: impl FnOnce(&mut World) -> R) -> R {
    let world = CURRENT.get().expect("the thread has entered no world");
    work(&mut world.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Notes a command, and runs it unless it is the one to fail.
///
/// # Safety
///
/// `status` must be null or writable.
pub unsafe fn call<R: Outcome>(
    name: &'static str,
    status: *mut cl_int,
    work: impl FnOnce(&mut World) -> Result<R, cl_int>,
) -> R {
    let result = with_world(|world| {
        let fails =
            world.failing == Some(world.calls.len()) && !name.starts_with("clRelease") && name != "clRetainDevice";
        world.calls.push(name);
        if fails { Err(CL_OUT_OF_RESOURCES) } else { work(world) }
    });
    // SAFETY: the caller vouches for the status.
    unsafe {
        status.as_mut().into_iter().for_each(|status| *status = CL_SUCCESS);
        result.unwrap_or_else(|error| fail(error, status))
    }
}
