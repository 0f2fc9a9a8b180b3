//! The data of transfers, maps, and memory objects that are made from host memory.

use crate::{
    Process,
    notes::Snapshot,
    pending::{Duty, LateInput},
    pointer, programs,
};
use clforge::{
    layer::Next,
    query,
    sys::{
        meta::{Extent, ParamRole, types},
        *,
    },
};
use clforge_capture_format::{
    HostSpan, ImageType, RecordedCall, Treatment, host_parameters, host_span, mapped_layout, topic,
};
use clforge_support::{life, lock, queries};
use rustc_hash::FxHashMap;
use std::{ops::Range, sync::Mutex};

const UNREADABLE: &str = "its host memory cannot be read";

/// The maps that are open, by their memory object and their address. Several maps can have the same of both.
#[derive(Default)]
pub struct Maps(Mutex<FxHashMap<(u64, u64), Vec<OpenMap>>>);

#[derive(Clone, Copy)]
struct OpenMap {
    transfer: u64,
    span: HostSpan,
    is_writable: bool,
}

/// What the program wrote to a map. It must be read before the unmap, and is noted after it.
pub type Unmapped = Result<Snapshot, &'static str>;

impl Process {
    /// Writes the one note that follows a call with host data.
    pub fn note_host_data(
        &self,
        next: &Next,
        treatment: Treatment,
        call: &RecordedCall,
        is_blocking: bool,
        unmapped: Option<Unmapped>,
    ) {
        let noted = match treatment {
            Treatment::Map => self.note_map(next, call, is_blocking),
            Treatment::Unmap => self.note_unmap(call, unmapped),
            Treatment::MakeProgram => programs::note_binary(&self.notes, call),
            Treatment::Allocate => self.shared_memory.allocate(call).map(|()| self.note_no_data()),
            _ => self.note_transfer(next, call, is_blocking),
        };
        if let Err(reason) = noted {
            self.notes.obstacle(call.command, &reason);
        }
    }

    fn note_no_data(&self) {
        self.notes.write(topic::NO_DATA, &[], &[]);
    }

    fn note_transfer(&self, next: &Next, call: &RecordedCall, is_blocking: bool) -> Result<(), String> {
        let mut on_host = Vec::new();
        let uses_memory = call.bits_of_type(types::cl_mem_flags).is_some_and(|flags| flags & CL_MEM_USE_HOST_PTR != 0);
        for (position, param, extent) in host_parameters(call.info()) {
            // SAFETY: the driver has just accepted the image.
            let Some(span) = host_span(call, position, extent, |image| unsafe { image_type(next, image) })? else {
                continue;
            };
            // Shared memory is the device's, but while it is mapped the host may have changed it unseen.
            let is_read = !param.is_output && param.role != Some(ParamRole::Destination) && !uses_memory;
            if !self.shared_memory.contains(span.address) || is_read && self.maps.covers_shared(span.address) {
                on_host.push((param.role, span));
            }
        }
        match on_host[..] {
            [(Some(ParamRole::Destination), span)] if call.info().position(ParamRole::Pattern).is_none() => {
                self.note_output(next, call, span, is_blocking)?;
            }
            [(Some(ParamRole::Destination), _), ..] | [_, _, ..] => return Err("it works on host memory alone".into()),
            [(role, span)] => {
                let may_be_late = !is_blocking && role == Some(ParamRole::Source);
                self.note_input(next, call, span, may_be_late)?;
            }
            [] => self.note_no_data(),
        }
        Ok(())
    }

    fn note_input(&self, next: &Next, call: &RecordedCall, span: HostSpan, may_be_late: bool) -> Result<(), String> {
        let (transfer, snapshot) = (self.notes.new_transfer_number(), self.snapshot_of_input(span)?);
        self.notes.write(topic::INPUT, &[transfer], &snapshot.0);
        if may_be_late && self.pending.has_user_events() {
            let wait_list = call.wait_list().collect();
            self.pending.add(next, call, Duty::Input(LateInput { transfer, span, snapshot, wait_list }))?;
        }
        Ok(())
    }

    pub fn snapshot_of_input(&self, span: HostSpan) -> Result<Snapshot, &'static str> {
        let mut has_pointers = false;
        let snapshot =
            self.notes.snapshot(span.runs(), |piece| has_pointers |= self.shared_memory.is_pointed_to_by(piece));
        if has_pointers { Err("its data holds pointers to shared memory") } else { snapshot.ok_or(UNREADABLE) }
    }

    /// Returns the transfer's number.
    fn note_output(&self, next: &Next, call: &RecordedCall, span: HostSpan, is_blocking: bool) -> Result<u64, String> {
        let transfer = self.notes.new_transfer_number();
        self.notes.write(topic::OUTPUT, &[transfer], &[]);
        if is_blocking {
            self.note_result(transfer, span);
        } else {
            self.pending.add(next, call, Duty::Output { transfer, span })?;
        }
        Ok(transfer)
    }

    /// Records what a read or a map has given the program.
    pub fn note_result(&self, transfer: u64, span: HostSpan) {
        match self.notes.snapshot(span.runs(), |_| {}) {
            Some(snapshot) => self.notes.write(topic::RESULT, &[transfer], &snapshot.0),
            // The program has freed the memory, so it cannot look at the result either.
            None => self.notes.write(topic::NO_RESULT, &[transfer], &[]),
        }
    }

    fn note_map(&self, next: &Next, call: &RecordedCall, is_blocking: bool) -> Result<(), String> {
        let (object, address) = call.mapped();
        let is_image = call.info().params.iter().any(|param| matches!(param.extent, Some(Extent::Image { .. })));
        // SAFETY: the driver has just accepted the image.
        let image = if is_image { Some(unsafe { image_type(next, object) }?) } else { None };
        let span = HostSpan::new(address, 0, mapped_layout(call, image, call.mapped_pitches())?)?;
        let flags = call.map_flags();
        // A map for writing gives data too. Its unmap brings all of it back, which would hide a wrong result.
        let transfer = if flags != CL_MAP_WRITE_INVALIDATE_REGION {
            self.note_output(next, call, span, is_blocking)?
        } else {
            self.note_no_data();
            let transfer = self.notes.new_transfer_number();
            if !is_blocking {
                self.pending.add(next, call, Duty::EmptyMap { transfer })?;
            }
            transfer
        };
        let map = OpenMap { transfer, span, is_writable: flags != CL_MAP_READ };
        lock(&self.maps.0).entry((object, address)).or_default().push(map);
        Ok(())
    }

    /// Reads what the program has written to the map that this call is about to end.
    pub fn before_unmap(&self, call: &RecordedCall) -> Option<Unmapped> {
        let map = self.maps.ended_by(call)?;
        self.settle();
        // A map that has not ended yet has lent nothing, so the program cannot have used it.
        if self.cancel(map.transfer) || !map.is_writable { None } else { Some(self.snapshot_of_input(map.span)) }
    }

    fn note_unmap(&self, call: &RecordedCall, unmapped: Option<Unmapped>) -> Result<(), String> {
        self.maps.close(call.unmapped());
        match unmapped {
            Some(snapshot) => self.notes.write(topic::INPUT, &[self.notes.new_transfer_number()], &snapshot?.0),
            None => self.note_no_data(),
        }
        Ok(())
    }
}

impl Maps {
    fn ended_by(&self, unmap: &RecordedCall) -> Option<OpenMap> {
        lock(&self.0).get(&unmap.unmapped())?.last().copied()
    }

    /// The addresses of the map that a call is about to end.
    pub fn addresses_of(&self, unmap: &RecordedCall) -> Option<Range<u64>> {
        self.ended_by(unmap).map(|map| map.span.bounds())
    }

    fn close(&self, key: (u64, u64)) {
        let mut maps = lock(&self.0);
        if let Some(mut open) = maps.remove(&key) {
            open.pop();
            if !open.is_empty() {
                maps.insert(key, open);
            }
        }
    }

    /// Whether an address of shared memory is mapped.
    fn covers_shared(&self, address: u64) -> bool {
        let covers = |map: &OpenMap| map.span.bounds().contains(&address);
        lock(&self.0).iter().any(|((object, _), open)| *object == 0 && open.iter().any(covers))
    }
}

/// # Safety
///
/// The image must be live.
unsafe fn image_type(next: &Next, image: u64) -> Result<ImageType, String> {
    // SAFETY: the image is live.
    let answers = life::own_calls(|| unsafe {
        let object_type = queries::answer(next, pointer(image), query::CL_MEM_TYPE)?;
        clforge::Result::<_>::Ok(ImageType {
            object_type,
            format: queries::answer(next, pointer(image), query::CL_IMAGE_FORMAT)?,
        })
    });
    answers.map_err(|error| format!("the driver does not describe its image: {error}"))
}
