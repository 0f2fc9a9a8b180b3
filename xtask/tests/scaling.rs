//! Work and memory grow no faster than the registry. Both are counted in allocations, which do not
//! depend on the machine's load. The counters are global, so this test has a program to itself.

use clforge_gen::{
    Selection, emit,
    registry::{Api, Supplement, diff::Diff, resolve},
};
use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

static TOTAL: AtomicUsize = AtomicUsize::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        TOTAL.fetch_add(layout.size(), Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The small registry, and extensions that each depend on the one before and all share a type.
fn registry(extensions: usize) -> String {
    let extension = |n: usize| {
        let needs = if n == 0 { "cl_acme_gadget".into() } else { format!("cl_more_{}", n - 1) };
        format!(
            "<types><type category='define'>typedef cl_uint cl_kind{n};</type></types>
            <enums name='more'><enum name='CL_KIND{n}' value='{n}'/></enums>
            <commands><command><proto>cl_int clMore{n}</proto>
                <param>cl_gadget_acme gadget</param><param>cl_kind{n}* kind</param></command></commands>
            <extensions><extension name='cl_more_{n}' depends='{needs}'><require comment='cl_kind{n}'>
                <type name='cl_kind{n}'/><enum name='CL_KIND{n}'/><command name='clMore{n}'/></require></extension></extensions>"
        )
    };
    let more: String = (0..extensions).map(extension).collect();
    include_str!("../../registry/tests/registry/small.xml").replace("</registry>", &(more + "</registry>"))
}

/// The bytes allocated in all, and at the peak, to resolve, store, compare, select and emit.
fn cost(extensions: usize) -> [usize; 2] {
    let (text, supplement) = (registry(extensions), Supplement::built_in().unwrap());
    let (total, live) = (TOTAL.load(Relaxed), LIVE.load(Relaxed));
    PEAK.store(live, Relaxed);
    let api = resolve("cl.xml", &text, &supplement).unwrap().api;
    assert_eq!(Diff::between(&api, &Api::from_json("api.json", &api.to_json()).unwrap()).changes, []);
    let last = Selection { extensions: vec![format!("cl_more_{}", extensions - 1)], ..Selection::default() };
    assert_eq!(api.select(&last).unwrap().extensions.len(), extensions + 1);
    emit::sys_crate(&api).unwrap();
    [TOTAL.load(Relaxed) - total, PEAK.load(Relaxed) - live]
}

#[test]
fn ten_times_the_registry_costs_at_most_twelve_times_as_much() {
    let (small, large) = (cost(150), cost(1500));
    assert!(large[0] <= 12 * small[0] && large[1] <= 12 * small[1], "{small:?} grew to {large:?}");
}
