//! Property lists.

use super::{
    handles::{noun_of, remark_on_pointee},
    values::{check_flags, diagnose_origin, diagnose_value, display},
};
use crate::{
    Objects,
    case::{Case, broken},
    finding::Checked,
};
use clforge::{
    print::nested_terminator,
    properties::{self, Property},
    sys::{
        meta::{FLAG_RULES, Kind, Length, PROPERTIES, Type, types},
        *,
    },
};
use clforge_support::memory;

/// Far more words than any list has. One that lacks its terminator is not followed further.
const MOST_WORDS: usize = 4096;

/// The properties in the call's list, if it has one.
pub fn of_call(case: &Case<impl Objects>) -> Vec<Property> {
    let position = case.info().params.iter().position(|param| param.length == Length::Properties);
    position.map(|position| read(case, position)).unwrap_or_default()
}

/// The value of a key in the call's list.
pub fn value_of(case: &Case<impl Objects>, key: u64) -> Option<u64> {
    of_call(case).into_iter().find(|property| property.key == key)?.values.first().copied()
}

/// The properties in the list at this position.
fn read(case: &Case<impl Objects>, position: usize) -> Vec<Property> {
    let (Some(element), 1..) = (case.param(position).ty.pointee(), case.bits(position)) else {
        return Vec::new();
    };
    let words = memory::words(case.bits(position), element.size, MOST_WORDS);
    properties::walk(words, |key| nested_terminator(key, element.size)).collect()
}

#[inline(never)]
pub fn check(case: &Case<impl Objects>, position: usize) -> Checked {
    let param = case.param(position);
    let (Some(element), 1..) = (param.ty.pointee(), case.bits(position)) else { return Ok(()) };
    let (list, status) = (read(case, position), case.status_for(position));
    if list.is_empty() && memory::word(case.bits(position), element.size).is_none() {
        return Err(case.unreadable(position));
    }
    let failure = case.failed_with(&[status, CL_INVALID_VALUE, CL_INVALID_PROPERTY, CL_INVALID_QUEUE_PROPERTIES]);
    for (index, property) in list.iter().enumerate() {
        let described = PROPERTIES.iter().find(|described| described.key == property.key.into());
        let name = match element.group {
            Some(keys) => keys.name_of(property.key),
            None => described.map(|described| described.name),
        };
        let Some(name) = name else {
            // Vendors have keys that the registry lacks, and what follows such a key is not known.
            let (Some(status), Some(_)) = (failure, element.group) else { return Ok(()) };
            let remark = if index == 0 { "" } else { "; a list ends with a key of 0" };
            let (place, key) = (property.position, property.key);
            broken!(case, InvalidProperty, status;
                "{}[{place}] is {key:#x}, which is no key of {}{remark}", param.name, element.name);
        };
        if list[..index].iter().any(|earlier| earlier.key == property.key) {
            broken!(case, InvalidProperty, failure.unwrap_or(status); "{} has the key {name} twice", param.name);
        }
        if element.name == types::cl_queue_properties.name
            && property.key == u64::from(CL_QUEUE_SIZE)
            && value_of(case, CL_QUEUE_PROPERTIES.into()).is_none_or(|flags| flags & CL_QUEUE_ON_DEVICE == 0)
        {
            broken!(case, InvalidProperty, failure.unwrap_or(status); "{name} is only for a queue with CL_QUEUE_ON_DEVICE");
        }
        if let Some(status) = failure {
            diagnose_origin(case, name, status)?;
        }
        if let Some(described) = described {
            property.values.iter().try_for_each(|&value| check_value(case, name, described.ty, value, failure))?;
        }
    }
    Ok(())
}

fn check_value(case: &Case<impl Objects>, key: &str, ty: &Type, value: u64, failure: Option<cl_int>) -> Checked {
    if let Kind::Handle(kind) = ty.kind {
        let Some(status) = failure.or(case.failed_with(&[kind.invalid()])) else { return Ok(()) };
        if case.object(value, kind).is_none() && (value == 0 || case.objects.sees_all()) {
            broken!(case, InvalidProperty, status;
                "the value of {key} is {}, which is no {}{}",
                case.name(value), noun_of(kind), remark_on_pointee(case, value, kind));
        }
    } else if let Some(status) = failure {
        if ty.name == types::cl_bool.name && value > 1 {
            broken!(case, InvalidProperty, status;
                "the value of {key} is {}, and neither CL_TRUE nor CL_FALSE", display(ty, value));
        }
        diagnose_value(case, key, ty, value, status)?;
    }
    match FLAG_RULES.iter().find(|rules| rules.type_name == ty.name) {
        Some(rules) => check_flags(case, key, ty, value, rules),
        None => Ok(()),
    }
}
