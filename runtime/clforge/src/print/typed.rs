//! What bits and bytes mean, according to their type.

use super::{Direction, Names, Payload, Printer, Syntax};
use crate::properties;
use crate::sys::{
    CL_VERSION_MAJOR, CL_VERSION_MINOR, CL_VERSION_PATCH,
    meta::{Handle, Kind, PROPERTIES, Property, Type, TypeRole},
    names::{self, Group},
};

/// The number in up to eight bytes, in this machine's order. It panics on more.
pub fn native_number(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    let start = if cfg!(target_endian = "big") { 8 - bytes.len() } else { 0 };
    word[start..][..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

/// The word that ends the nested list after this key, if one follows it, in a list whose elements have `size` bytes.
pub fn nested_terminator(key: u64, size: usize) -> Option<u64> {
    Some(property(key)?.until? as u64 & u64::MAX >> (64 - 8 * size))
}

fn property(key: u64) -> Option<&'static Property> {
    PROPERTIES.iter().find(|property| property.key == key.into())
}

impl<N: Names> Printer<'_, N> {
    /// Appends a number, a handle or an address, from its bits extended with zeros.
    #[inline]
    pub fn scalar(&mut self, ty: &Type, bits: u64, direction: Direction) {
        let unused_bits = 64 - 8 * ty.size.clamp(1, 8) as u32;
        let signed = (bits as i64) << unused_bits >> unused_bits;
        match (ty.kind, ty.group) {
            (Kind::Handle(kind), _) => {
                if !self.object_name(Some(kind), bits, direction) {
                    self.address(bits);
                }
            }
            (Kind::Pointer(_) | Kind::Callback, _) => self.address(bits),
            (Kind::Signed, Some(group)) => self.constant(group, signed.into()),
            (Kind::Unsigned, Some(group)) => self.constant(group, bits.into()),
            (Kind::Signed, None) => self.number(signed),
            (Kind::Unsigned, None) if ty.role == Some(TypeRole::Version) => {
                let [major, minor, patch] =
                    [CL_VERSION_MAJOR, CL_VERSION_MINOR, CL_VERSION_PATCH].map(|part| part(bits as u32));
                self.symbol(format_args!("{major}.{minor}.{patch}"));
            }
            (Kind::Float, _) if ty.size == 4 => self.symbol(format_args!("{:?}", f32::from_bits(bits as u32))),
            (Kind::Float, _) => self.symbol(format_args!("{:?}", f64::from_bits(bits))),
            _ => self.number(bits),
        }
    }

    /// Appends a value that is in memory. If the memory does not have the type's size, it prints as bytes.
    pub fn value(&mut self, ty: &Type, payload: Payload, direction: Direction) {
        match ty.kind {
            // A query hands back the list that an object was made with, terminator and all. An answer of the same
            // type with no terminator, such as `CL_DEVICE_PARTITION_PROPERTIES`, only lists keys.
            Kind::Array(element, _)
                if element.role == Some(TypeRole::PropertyList)
                    && self.syntax != Syntax::StructuredJson
                    && payload.bytes.rchunks(element.size).next().is_none_or(|last| native_number(last) == 0) =>
            {
                self.properties(element, payload);
            }
            Kind::Array(element, _) => self.array(element, payload, direction),
            Kind::Opaque => self.untyped(payload, direction),
            _ if payload.bytes.len() != ty.size => self.bytes(payload),
            Kind::Struct(fields) => {
                self.raw("{");
                for (position, field) in fields.iter().enumerate() {
                    self.identifier_key(position, field.name);
                    self.value(field.ty, Payload::whole(&payload.bytes[field.offset..][..field.ty.size]), direction);
                }
                self.raw("}");
            }
            _ => self.scalar(ty, native_number(payload.bytes), direction),
        }
    }

    /// Appends the elements that are in memory. Characters print as a string, up to the first NUL.
    pub fn array(&mut self, element: &Type, payload: Payload, direction: Direction) {
        let Payload { bytes, is_cut } = payload;
        if let Kind::Char = element.kind {
            self.string(Payload { bytes: bytes.split(|&byte| byte == 0).next().unwrap_or_default(), is_cut });
        } else if element.size <= 1 || !is_cut && bytes.len() % element.size != 0 {
            self.bytes(payload);
        } else {
            self.list(bytes.chunks_exact(element.size), is_cut, |printer, bytes| {
                printer.value(element, Payload::whole(bytes), direction);
            });
        }
    }

    /// Appends a property list whose elements have the type `element`.
    pub fn properties(&mut self, element: &Type, payload: Payload) {
        let words = payload.bytes.chunks_exact(element.size).map(native_number);
        let mut count = 0;
        self.raw("{");
        for properties::Property { key, values, .. } in
            properties::walk(words, |key| nested_terminator(key, element.size))
        {
            // Lists of different types accept each other's keys.
            let known = property(key);
            let name = element.group.and_then(|keys| keys.name_of(key)).or(known.map(|known| known.name));
            self.key(count, &name.map_or_else(|| format!("{key:#x}"), str::to_owned));
            count += 1;
            match known {
                Some(known) if known.until.is_some() => {
                    self.list(values.iter(), false, |this, &value| this.scalar(known.ty, value, Direction::Input));
                }
                Some(known) => self.scalar(known.ty, values[0], Direction::Input),
                None => self.symbol(format_args!("{:#x}", values[0])),
            }
        }
        if payload.is_cut {
            self.key(count, "…");
            self.symbol("…");
        }
        self.raw("}");
    }

    /// Untyped bytes, such as a kernel's argument, are often a handle.
    fn untyped(&mut self, payload: Payload, direction: Direction) {
        let has_handle_size = payload.bytes.len() == size_of::<usize>();
        if !(has_handle_size && self.object_name(None, native_number(payload.bytes), direction)) {
            self.bytes(payload);
        }
    }

    /// Appends an object's name, and tells whether it has one.
    fn object_name(&mut self, kind: Option<Handle>, address: u64, direction: Direction) -> bool {
        let name = if address == 0 { None } else { self.names.name(kind, address, direction) };
        if let Some(name) = name {
            Printer { out: self.out, syntax: self.syntax, names: &mut () }.word(name);
        }
        name.is_some()
    }

    fn constant(&mut self, group: &Group, number: i128) {
        let name_or_number = |printer: &mut Self, number: i128| match group.name_of(number) {
            Some(name) => printer.identifier(name),
            None => printer.number(number),
        };
        if self.syntax != Syntax::StructuredJson {
            match group.name_of(number) {
                Some(name) => self.identifier(name),
                None => self.symbol(group.display(number)),
            }
        } else if group.name == names::cl_bool.name {
            self.raw(if number == 0 { "false" } else { "true" });
        } else if group.is_flags {
            self.list((0..64).map(|bit| number & 1 << bit).filter(|&flag| flag != 0), false, name_or_number);
        } else {
            name_or_number(self, number);
        }
    }
}
