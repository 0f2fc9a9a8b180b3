//! A driver whose devices, answers and failures a test sets. It notes each call, and each misuse that would be
//! undefined behaviour in a real driver. Every thread has a world of its own, so tests can run side by side.

mod commands;
mod world;

use clforge::{Library, driver::function, sys::*};
use std::sync::{Mutex, MutexGuard, PoisonError};
pub use world::{Kind, Object, World};

/// A world, and the library through which the thread that made it reaches it.
#[derive(Clone, Copy)]
pub struct Mock {
    /// The driver's functions. There is no loader in between.
    pub library: &'static Library,
    world: &'static Mutex<World>,
}

impl Mock {
    /// Gives this thread a new world, with no platforms.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        // SAFETY: the driver answers with its own functions.
        let library = unsafe { Library::from_table("scripted", Core::load(function::<commands::Scripted>)) }.unwrap();
        let mock = Self { library, world: Box::leak(Box::default()) };
        mock.enter();
        mock
    }

    /// Lets this thread use the same world.
    pub fn enter(self) {
        world::CURRENT.set(Some(self.world));
    }

    /// The driver's state. No OpenCL call can be made while it is held.
    pub fn world(self) -> MutexGuard<'static, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a platform of a version such as `1.2`. Its vendor has the same name.
    pub fn platform(self, name: &str, version: &str) -> cl_platform_id {
        let platform = self.world().add(Kind::Platform, std::ptr::null_mut());
        self.text(platform, CL_PLATFORM_NAME, name);
        self.text(platform, CL_PLATFORM_VENDOR, name);
        self.text(platform, CL_PLATFORM_VERSION, &format!("OpenCL {version} scripted"));
        platform
    }

    /// Adds an available device.
    pub fn device(self, platform: cl_platform_id, kind: cl_device_type, name: &str) -> cl_device_id {
        let device = self.world().add(Kind::Device, platform);
        self.text(device, CL_DEVICE_NAME, name);
        self.text(device, CL_DEVICE_VERSION, "OpenCL 1.2 scripted");
        self.answer(device, CL_DEVICE_TYPE, &kind.to_ne_bytes());
        self.answer(device, CL_DEVICE_AVAILABLE, &CL_TRUE.to_ne_bytes());
        self.answer(device, CL_DEVICE_PLATFORM, &platform.addr().to_ne_bytes());
        device
    }

    /// Sets an object's answer to a query.
    pub fn answer(self, object: *mut c_void, query: u32, bytes: &[u8]) {
        self.world().object(object).answers.insert(query, bytes.into());
    }

    /// Sets an object's answer to a string.
    pub fn text(self, object: *mut c_void, query: u32, text: &str) {
        self.answer(object, query, &[text.as_bytes(), &[0]].concat());
    }

    /// The commands that `work` calls, and its result.
    pub fn calls<R>(self, work: impl FnOnce() -> R) -> (Vec<&'static str>, R) {
        let before = self.world().calls.len();
        let result = work();
        (self.world().calls[before..].to_vec(), result)
    }

    /// Panics unless the driver was used rightly, and every reference was given back.
    #[track_caller]
    pub fn assert_balanced(self) {
        let world = self.world();
        assert_eq!(world.misuses, [""; 0]);
        let held: Vec<_> = world.objects.iter().filter(|it| it.references != 0).map(|it| it.kind).collect();
        assert_eq!(held, [], "after {:?}", world.calls);
    }
}
