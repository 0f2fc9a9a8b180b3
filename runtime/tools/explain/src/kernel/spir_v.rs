//! Reads the parameters of kernels from a SPIR-V module.
//!
//! Intel's runtime declares none for such a program, with any option. A module has the exact types, so they can stand
//! for the driver's word. It does not tell whether an integer has a sign, and has names only if its compiler kept them.

use super::declaration::{ByKernel, Declaration};
use clforge::sys::*;
use std::collections::HashMap;

/// The first word of a module.
pub const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

// The codes of instructions.
const NAME: u32 = 5;
const ENTRY_POINT: u32 = 15;
const TYPE_INT: u32 = 21;
const TYPE_FLOAT: u32 = 22;
const TYPE_VECTOR: u32 = 23;
const TYPE_IMAGE: u32 = 25;
const TYPE_SAMPLER: u32 = 26;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const FUNCTION: u32 = 54;
const FUNCTION_PARAMETER: u32 = 55;

// The storage classes of pointers.
const UNIFORM_CONSTANT: u32 = 0;
const WORKGROUP: u32 = 4;
const CROSS_WORKGROUP: u32 = 5;
/// A kernel takes a struct by value through such a pointer.
const OF_FUNCTION: u32 = 7;

/// A type in the terms of `clGetKernelArgInfo`.
#[derive(Clone)]
struct Type {
    name: String,
    address: cl_kernel_arg_address_qualifier,
    access: cl_kernel_arg_access_qualifier,
}

impl Type {
    fn value(name: impl Into<String>) -> Self {
        Self { name: name.into(), address: CL_KERNEL_ARG_ADDRESS_PRIVATE, access: CL_KERNEL_ARG_ACCESS_NONE }
    }
}

/// The parameters of each kernel that has only types which are known here.
pub fn declarations(module: &[u8]) -> ByKernel {
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect();
    let (mut names, mut types, mut kernels) = (HashMap::new(), HashMap::new(), Vec::new());
    let (mut parameters, mut current_function) = (HashMap::<u32, Vec<(u32, u32)>>::new(), 0);
    for (code, operands) in instructions(&words) {
        match (code, operands) {
            (NAME, &[id, ref name @ ..]) => _ = names.insert(id, name),
            (ENTRY_POINT, &[_, function, ref name @ ..]) => kernels.push((function, name)),
            (FUNCTION, &[_, id, ..]) => current_function = id,
            (FUNCTION_PARAMETER, &[ty, id]) => parameters.entry(current_function).or_default().push((ty, id)),
            (_, &[id, ref operands @ ..]) => types.extend(declared_type(code, operands, &types).map(|ty| (id, ty))),
            _ => {}
        }
    }
    let declare_parameter = |(ty, id): &(u32, u32)| {
        let (ty, name): (&Type, _) = (types.get(ty)?, names.get(id).map(|name| text(name)).unwrap_or_default());
        Some(Declaration::new(&ty.name, &name, ty.address, ty.access, 0))
    };
    let declare_kernel = |(function, name)| {
        let declared = parameters.remove(&function)?.iter().map(declare_parameter).collect::<Option<_>>()?;
        Some((text(name), declared))
    };
    kernels.into_iter().filter_map(declare_kernel).collect()
}

/// The code and the operands of each instruction, up to one that is damaged.
fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = if words.first() == Some(&MAGIC) { words.get(HEADER_WORDS..).unwrap_or_default() } else { &[] };
    std::iter::from_fn(move || {
        let (length, code) = (*rest.first()? as usize >> 16, rest[0] & 0xFFFF);
        let operands = rest.get(1..length)?;
        rest = &rest[length..];
        Some((code, operands))
    })
}

/// The string that these words start with.
fn text(words: &[u32]) -> String {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The type that an instruction declares. `operands` are those after the new type's id.
fn declared_type(code: u32, operands: &[u32], types: &HashMap<u32, Type>) -> Option<Type> {
    let is_number = |ty: &&Type| ty.name.bytes().all(|byte| byte.is_ascii_lowercase());
    Some(match (code, operands) {
        (TYPE_INT, [8, _]) => Type::value("char"),
        (TYPE_INT, [16, _]) => Type::value("short"),
        (TYPE_INT, [32, _]) => Type::value("int"),
        (TYPE_INT, [64, _]) => Type::value("long"),
        (TYPE_FLOAT, [16]) => Type::value("half"),
        (TYPE_FLOAT, [32]) => Type::value("float"),
        (TYPE_FLOAT, [64]) => Type::value("double"),
        (TYPE_VECTOR, [element, lanes]) => {
            Type::value(format!("{}{lanes}", types.get(element).filter(is_number)?.name))
        }
        (TYPE_STRUCT, _) => Type::value("struct"),
        (TYPE_SAMPLER, _) => Type::value("sampler_t"),
        (TYPE_IMAGE, &[_, dimensions, 0, is_array, 0, _, _, access]) => image_type(dimensions, is_array != 0, access)?,
        (TYPE_POINTER, [OF_FUNCTION, target]) => types.get(target).filter(|target| target.name == "struct")?.clone(),
        (TYPE_POINTER, [class, target]) => {
            let address = match *class {
                CROSS_WORKGROUP => CL_KERNEL_ARG_ADDRESS_GLOBAL,
                UNIFORM_CONSTANT => CL_KERNEL_ARG_ADDRESS_CONSTANT,
                WORKGROUP => CL_KERNEL_ARG_ADDRESS_LOCAL,
                _ => return None,
            };
            let target = types.get(target).filter(|target| !target.name.ends_with('*'));
            Type { address, ..Type::value(format!("{}*", target.map_or("void", |target| &target.name))) }
        }
        _ => return None,
    })
}

fn image_type(dimensions: u32, is_array: bool, access: u32) -> Option<Type> {
    let name = match (dimensions, is_array) {
        (0, false) => "image1d_t",
        (0, true) => "image1d_array_t",
        (1, false) => "image2d_t",
        (1, true) => "image2d_array_t",
        (2, false) => "image3d_t",
        (5, false) => "image1d_buffer_t",
        _ => return None,
    };
    let accesses = [CL_KERNEL_ARG_ACCESS_READ_ONLY, CL_KERNEL_ARG_ACCESS_WRITE_ONLY, CL_KERNEL_ARG_ACCESS_READ_WRITE];
    Some(Type { name: name.into(), address: CL_KERNEL_ARG_ADDRESS_GLOBAL, access: *accesses.get(access as usize)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module with these types, whose kernel `k` has a parameter of each of `parameter_types`.
    fn module(types: &[&[u32]], parameter_types: &[u32]) -> Vec<u8> {
        let parameters: Vec<_> = parameter_types.iter().map(|&ty| [FUNCTION_PARAMETER, ty, 100 + ty]).collect();
        let mut all: Vec<&[u32]> = vec![&[ENTRY_POINT, 6, 99, b'k' as u32], &[NAME, 101, b'n' as u32]];
        all.extend(types);
        all.push(&[FUNCTION, 98, 99, 0, 97]);
        all.extend(parameters.iter().map(|parameter| &parameter[..]));
        let mut words = vec![MAGIC, 0x1_0000, 0, 200, 0];
        for instruction in all {
            words.push((instruction.len() as u32) << 16 | instruction[0]);
            words.extend(&instruction[1..]);
        }
        words.into_iter().flat_map(u32::to_ne_bytes).collect()
    }

    fn declared(module: &[u8]) -> Option<Vec<String>> {
        Some(declarations(module).get("k")?.iter().map(|parameter| parameter.text.clone()).collect())
    }

    const TYPES: &[&[u32]] = &[
        &[TYPE_INT, 1, 16, 0],
        &[TYPE_VECTOR, 2, 1, 3],
        &[TYPE_STRUCT, 3, 1, 2],
        &[TYPE_POINTER, 4, OF_FUNCTION, 3],
        &[TYPE_POINTER, 5, UNIFORM_CONSTANT, 2],
        &[TYPE_POINTER, 6, CROSS_WORKGROUP, 5],
        &[TYPE_IMAGE, 7, 98, 1, 0, 1, 0, 0, 0, 1],
        &[TYPE_SAMPLER, 8],
        &[TYPE_FLOAT, 9, 16, 0],
    ];

    #[test]
    fn each_sort_of_parameter_is_declared() {
        let expected = "short n, short3, struct, constant short3*, global void*, write_only image2d_array_t, sampler_t";
        assert_eq!(declared(&module(TYPES, &[1, 2, 4, 5, 6, 7, 8])).unwrap().join(", "), expected);
    }

    #[test]
    fn one_unknown_type_leaves_a_kernel_undeclared() {
        assert_eq!(declared(&module(TYPES, &[1, 9])), None);
    }

    #[test]
    fn a_damaged_module_is_read_up_to_the_damage() {
        let mut module = module(TYPES, &[1]);
        assert!((0..module.len()).all(|length| declared(&module[..length]).is_none()));
        module.extend([0; 8]);
        assert_eq!(declared(&module).unwrap(), ["short n"]);
        module[0] ^= 1;
        assert_eq!(declared(&module), None);
    }
}
