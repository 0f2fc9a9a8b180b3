//! What a platform or a device has to offer: devices of a type, partitions, and the properties of queues.

use super::{properties, values::display};
use crate::{
    Objects,
    case::{Case, broken, count_of, listed, position_of_type},
    driver::Object,
    finding::Checked,
};
use clforge::{
    properties::Property,
    query,
    sys::{
        meta::{Handle, ParamRole, types},
        *,
    },
};

pub fn diagnose_missing_device(case: &Case<impl Objects>) -> Checked {
    let Some(status) = case.failed_with(&[CL_DEVICE_NOT_FOUND]) else { return Ok(()) };
    let Some(wanted) = position_of_type(case.info(), types::cl_device_type) else { return Ok(()) };
    let in_list = || case.object(properties::value_of(case, CL_CONTEXT_PLATFORM as u64)?, Handle::cl_platform_id);
    let Some(platform) = case.argument(Handle::cl_platform_id).or_else(in_list) else { return Ok(()) };
    let (devices, wanted) = (case.driver.devices_of(platform), case.bits(wanted));
    let types: Vec<_> = devices.iter().filter_map(|&device| case.driver.info(device, query::CL_DEVICE_TYPE)).collect();
    // Any device may be the default, whether or not its own type says so.
    if types.iter().all(|present| (present | CL_DEVICE_TYPE_DEFAULT) & wanted == 0) {
        let name = case.driver.info(platform, query::CL_PLATFORM_NAME).unwrap_or_default();
        let (wanted, present) =
            (names::cl_device_type.display(wanted), listed(types.iter().map(|&it| names::cl_device_type.display(it))));
        broken!(case, Unsupported, status;
            "{} ({name}) has no {wanted}; it has {present}", case.name(platform.address()));
    }
    Ok(())
}

pub fn diagnose_partition(case: &Case<impl Objects>) -> Checked {
    let statuses = [CL_INVALID_VALUE, CL_INVALID_DEVICE_PARTITION_COUNT, CL_DEVICE_PARTITION_FAILED];
    let (Some(status), Some(device)) = (case.failed_with(&statuses), case.argument(Handle::cl_device_id)) else {
        return Ok(());
    };
    let Some(output) = case.info().position(ParamRole::NewObjects) else { return Ok(()) };
    let Some(Property { key, values, .. }) = properties::of_call(case).into_iter().next() else { return Ok(()) };
    let Some(scheme) = names::cl_device_partition_property.name_of(key) else { return Ok(()) };
    let number = |query| case.driver.info(device, query).map_or(i64::MAX, i64::from);
    let (units, most_parts) =
        (number(query::CL_DEVICE_MAX_COMPUTE_UNITS), number(query::CL_DEVICE_PARTITION_MAX_SUB_DEVICES));
    let (name, counts) =
        (case.name(device.address()), Vec::from_iter(values.iter().map(|&count| count as isize as i64)));

    if let Some(schemes) = case.driver.info(device, query::CL_DEVICE_PARTITION_PROPERTIES)
        && !schemes.contains(&(key as isize))
    {
        let schemes =
            listed(schemes.iter().filter_map(|&scheme| names::cl_device_partition_property.name_of(scheme as i64)));
        broken!(case, Unsupported, status; "{name} has no {scheme}; its CL_DEVICE_PARTITION_PROPERTIES are {schemes}");
    }
    let parts = match (key as cl_device_partition_property, &counts[..]) {
        (CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, &[domain]) => {
            return diagnose_affinity(case, device, domain as u64, status);
        }
        (CL_DEVICE_PARTITION_EQUALLY | CL_DEVICE_PARTITION_BY_COUNTS, _)
            if counts.is_empty() || counts.iter().any(|&count| count < 1) =>
        {
            broken!(case, InvalidPartition, status;
                "{scheme} is given {counts:?}, but a sub-device needs at least 1 compute unit")
        }
        (CL_DEVICE_PARTITION_EQUALLY, [each]) => units / each,
        (CL_DEVICE_PARTITION_BY_COUNTS, _) => counts.len() as i64,
        _ => return Ok(()),
    };
    let (total, room) =
        (counts.iter().fold(0, |sum: i64, &count| sum.saturating_add(count)), count_of(case.param(output)));
    if total > units {
        broken!(case, InvalidPartition, status; "{scheme} asks for {total} compute units, but {name} has {units}");
    } else if parts > most_parts {
        broken!(case, InvalidPartition, status;
            "{scheme} makes {parts} sub-devices, but CL_DEVICE_PARTITION_MAX_SUB_DEVICES is {most_parts}");
    } else if case.bits(output) != 0 && (1..parts).contains(&(case.size(room) as i64)) {
        broken!(case, TooLittleRoom, status;
            "{scheme} makes {parts} sub-devices, but there is room for {}", case.size(room));
    }
    Ok(())
}

fn diagnose_affinity(case: &Case<impl Objects>, device: Object, domain: u64, status: cl_int) -> Checked {
    if let Some(domains) =
        case.driver.info(device, query::CL_DEVICE_PARTITION_AFFINITY_DOMAIN).filter(|it| it & domain == 0)
    {
        let [domain, domains] = [domain, domains].map(|value| names::cl_device_affinity_domain.display(value));
        broken!(case, Unsupported, status;
            "{} has no affinity domain {domain}; it has {domains}", case.name(device.address()));
    }
    Ok(())
}

pub fn diagnose_queue_properties(case: &Case<impl Objects>) -> Checked {
    let Some(status) = case.failed_with(&[CL_INVALID_QUEUE_PROPERTIES, CL_INVALID_VALUE]) else { return Ok(()) };
    let flags_type = types::cl_command_queue_properties;
    let argument = position_of_type(case.info(), flags_type).map(|position| case.bits(position));
    let (flags, size) = (
        argument.or(properties::value_of(case, CL_QUEUE_PROPERTIES.into())).unwrap_or(0),
        properties::value_of(case, CL_QUEUE_SIZE.into()),
    );
    let of_queue = || case.driver.devices_of(case.argument(Handle::cl_command_queue)?).pop();
    let Some(device) = case.argument(Handle::cl_device_id).or_else(of_queue) else { return Ok(()) };
    let (name, is_on_device) = (case.name(device.address()), flags & CL_QUEUE_ON_DEVICE != 0);

    let query = if is_on_device { CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES } else { CL_DEVICE_QUEUE_ON_HOST_PROPERTIES };
    let optional = flags & (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    match case.driver.device_number(device, query) {
        Some(0) if is_on_device => broken!(case, Unsupported, status; "{name} has no queues on the device"),
        Some(offered) if optional & !offered != 0 => {
            let [missing, offered] = [optional & !offered, offered].map(|flags| display(flags_type, flags));
            broken!(case, Unsupported, status; "{name} has no queues with {missing}; it offers {offered}")
        }
        _ => {}
    }
    match (size, case.driver.device_number(device, CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)) {
        (Some(size), Some(limit)) if is_on_device && size > limit => {
            broken!(case, OverLimit, status;
                "CL_QUEUE_SIZE is {size}, but CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE is {limit}")
        }
        _ => Ok(()),
    }
}
