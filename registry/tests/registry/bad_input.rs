//! Registries that must be refused, and untidy ones that must not.

use crate::{SMALL, edited, model, try_model};
use clforge_registry::{Api, MAX_REGISTRY_BYTES, text_of};

/// Each is a text of the small registry, its replacement, and the cause. The fault is on the edited line.
const FAULTS: &[(&str, &str, &str)] = &[
    ("</enums>", "</enum>", "not well-formed XML"),
    ("<registry>", "<!DOCTYPE registry [<!ENTITY a 'b'>]><registry>", "it has a DOCTYPE"),
    ("<commands>", "<commands><remove/>", "<remove> inside <commands> is not understood"),
    ("<param>", "<param len='4'>", "the attribute `len` of <param> is not understood"),
    (r#"api="opencl""#, r#"api="vulkan""#, r#"a registry of "vulkan""#),
    (r#"supported="opencl""#, r#"supported="disabled""#, r#"supported="disabled" is not understood"#),
    (r#"number="1.2""#, r#"number="new""#, "not a version"),
    (r#"category="struct""#, r#"category="union""#, r#"the category "union""#),
    ("<type>float</type>", "<type>long</type>", "the type `long` is not supported"),
    ("<type>float</type>", "<type>cl_float</type>", "defined through itself"),
    ("<type>intptr_t</type>", "<type>intptr_t</type> cl_uint;", "expected the end"),
    ("_cl_context* <name>cl_context", "_cl_context* <name>cl_uint", "cl_uint is defined twice"),
    ("cl_context owner;", "cl_uint owner;", "a union of different types"),
    ("<enum>CL_LABEL_SIZE_ACME", "<enum>CL_SIZE", "`CL_SIZE` is not defined"),
    (r#"value="7""#, r#"value="7 +""#, "CL_SPARE_ACME: expected a value"),
    (r#"value="7""#, r#"value="CL_SPARE_ACME""#, "defined through itself"),
    (r#"value="7""#, r#"value='"seven"'"#, "unexpected character"),
    (r#"value="7""#, "", "needs either a `value` or a `bitpos`"),
    (r#"value="0x4002""#, r#"value="0x100000000""#, "does not fit"),
    (r#"bitpos="40""#, r#"bitpos="64""#, "from 0 to 63"),
    (r#"name="CL_SPARE_ACME""#, r#"name="CL_HUGE""#, "CL_HUGE is defined twice"),
    (r#"name="CL_SPARE_ACME""#, r#"name="SPARE""#, "must start with `CL_`"),
    (r#"<enum name="CL_SUCCESS"/>"#, r#"<enum name="CL_TRIUMPH"/>"#, "`CL_TRIUMPH` is required, but not defined"),
    ("</type> <name>gadget</name>", "</type>", "clSpinGadgetACME: `cl_gadget_acme` has no name"),
    (r#"revision="1.2.3""#, r#"revision="1.2""#, "not a revision"),
    ("CL_VERSION_1_2+cl_acme_gadget", "(cl_acme_gadget", "not closed"),
    (r#"name="cl_khr_empty""#, r#"name="cl_acme_spin""#, "cl_acme_spin is defined twice"),
    // Text that would be code, a path or a feature, were it copied.
    (r#"name="CL_SPARE_ACME""#, r#"name="CL_A: u8 = 0; const CL_B""#, "not a C identifier"),
    (r#"name="cl_khr_empty""#, r#"name="cl_../../build_x""#, "not a C identifier"),
    (r#"name="cl_khr_empty""#, r#"name="cl_a = []&#10;[dependencies]""#, "not a C identifier"),
    (r#"promotedto="CL_VERSION_1_2""#, r#"promotedto="*/ fn f() {}""#, "not a C identifier"),
    (r#"<enum name="CL_SUCCESS"/>"#, r#"<enum name="a&#10;&#x9B;2J&#x202E;"/>"#, r"`a\n\u{9b}2J\u{202e}` is required"),
];

/// The same, where the fault is reported at the start of the item that holds the edit.
const FAULTS_OF_ITEMS: &[(&str, &str, &str)] = &[
    ("<type>cl_gadget_kind_acme</type> <name>type", "<type>void</type> <name>type", "`void` has no size"),
    ("<type>cl_gadget_acme</type> <name>gadget", "<type>cl_gizmo</type> <name>gadget", "`cl_gizmo` is not defined"),
    ("<type>cl_gadget_acme</type> <name>gadget", "<type>cl_float4</type> <name>gadget", "passing `cl_float4` by value"),
    ("<type>void</type> <name>clSpin", "<type>cl_float</type> <name>clSpin", "a command that returns `cl_float`"),
    ("const <type>size_t", "const <type>CL_SUCCESS", "`CL_SUCCESS` is not a type"),
    ("<name>speeds", "<name>gadget", "`gadget` is declared twice"),
    ("(high) &lt;&lt; CL_LOW_BITS", "high / 2", "`high / 2` is not supported in a macro"),
    ("(high) &lt;&lt; CL_LOW_BITS", "high &lt;&lt; 32", "shifts by more"),
    ("(high) &lt;&lt; CL_LOW_BITS", "high + CL_HUGE", "`CL_HUGE` is not a whole number"),
];

fn line_of(text: &str) -> usize {
    SMALL[..SMALL.find(text).unwrap()].matches('\n').count() + 1
}

#[test]
fn a_fault_is_reported_with_file_line_and_cause() {
    for (faults, lines_back) in [(FAULTS, 0), (FAULTS_OF_ITEMS, 4)] {
        for (old, new, cause) in faults {
            let error = try_model(&edited(&[(old, new)])).map(drop).expect_err(new);
            let (line, edit) = (error.line.unwrap(), line_of(old));
            assert!(error.cause.contains(cause) && (edit - lines_back..=edit).contains(&line), "{new}: {error}");
            assert_eq!(error.to_string(), format!("cl.xml:{line}: {}", error.cause));
        }
    }
}

#[test]
fn lines_are_those_of_the_file_as_it_was_saved() {
    let text = format!("\u{feff}\n\n{}", edited(&[(r#"bitpos="40""#, r#"bitpos="x""#)])).replace('\n', "\r\n");
    assert_eq!(try_model(&text).unwrap_err().line, Some(line_of(r#"bitpos="40""#) + 2));
}

#[test]
fn a_new_core_command_names_the_entry_to_add() {
    let error = try_model(&SMALL.replace("clRetainDevice", "clPolishDevice")).unwrap_err();
    assert!(error.cause.contains(r#"add "clPolishDevice" to `slots` in registry/supplement/dispatch.toml"#), "{error}");
}

#[test]
fn nothing_is_dropped_silently() {
    let error = try_model(&edited(&[(r#"<command name="clRetainDevice"/>"#, "")])).unwrap_err();
    assert_eq!(error.cause, "clRetainDevice: no version or extension requires it");
    let typedef = r#"<types><type category="basetype">typedef int <name>cl_extra</name>;</type>"#;
    assert!(model(&edited(&[("<types>", typedef)])).types.iter().any(|it| it.name == *"cl_extra"));
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_refused_at_its_end() {
    for end in (0..SMALL.trim_end().len()).step_by(7) {
        let error = try_model(&SMALL[..end]).map(drop).unwrap_err();
        assert_eq!(error.line, Some(SMALL[..end].trim_end().lines().count().max(1)), "{end}: {error}");
    }
}

#[test]
fn a_foreign_file_is_refused() {
    for (text, cause) in [
        ("<feed><entry/></feed>", "its root is <feed>"),
        ("<html><body>Not found</body></html>", "a saved web page"),
        ("\u{feff}\r\n<!DOCTYPE html>\n<html lang=en>", "a saved web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "a Git LFS pointer"),
        ("<registry/>", "no <feature> for OpenCL 1.0"),
        ("404: Not Found\n", "a server's error page (404: Not Found)"),
        ("Not a registry", "not well-formed XML"),
        ("", "the file is empty"),
    ] {
        let error = try_model(text).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn bytes_that_are_no_text_are_named() {
    for (bytes, message) in [
        (&b"\x1f\x8b\x08\0\xff"[..], "cl.xml: this is a gzip file: unpack it first"),
        (b"PK\x03\x04\xff", "cl.xml: this is a zip archive: unpack it first"),
        (b"\xff\xfe<\0", "cl.xml: this is UTF-16: save the file as UTF-8"),
        (b"<registry>\n\xe9", "cl.xml:2: this line is not UTF-8: save the file as UTF-8"),
    ] {
        assert_eq!(text_of("cl.xml", bytes.into()).unwrap_err().to_string(), message);
    }
    assert_eq!(text_of("cl.xml", SMALL.into()).as_deref(), Ok(SMALL));
}

#[test]
fn size_and_nesting_have_limits() {
    let cause = |old: &str, new: String| try_model(&edited(&[(old, &new)])).map(drop).unwrap_err().cause;
    assert_eq!(try_model(&" ".repeat(MAX_REGISTRY_BYTES + 1)).unwrap_err().cause, "it is larger than 64 MiB");
    assert_eq!(cause("<comment>", "<comment>".repeat(100_000)), "elements nest more than 32 deep");
    assert!(cause("CL_VERSION_1_2+", "(".repeat(100_000)).contains("nested more than 32 deep"));
    assert!(cause("(high) ", "high | ".repeat(100) + "1").contains("more than 64 operators"));
    let chain = |link: fn(usize) -> String| (0..1000).map(link).collect::<String>();
    let constants = chain(|n| format!(r#"<enum name="CL_C{n}" value="CL_C{}"/>"#, n + 1));
    assert!(cause("<unused", constants + "<unused").contains("more than 32 other constants"));
    let types = chain(|n| format!(r#"<type category="define">typedef cl_t{} cl_t{n};</type>"#, n + 1));
    assert!(cause("</types>", types + "</types>").contains("more than 32 other types"));
    assert!(cause("<param>", chain(|n| format!("<param>int p{n}</param>")) + "<param>").contains("32 parameters"));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    assert_eq!(model(&format!("\u{feff}{}", SMALL.replace('\n', "\r\n"))), model(SMALL));
}

#[test]
fn padding_and_comments_change_only_the_hash() {
    let clean = model(SMALL);
    let (declaration, body) = SMALL.split_once('\n').unwrap();
    for untidy in [
        body.replace("=\"", "=\" ").replace("\"/>", "\t\"/>").replace("\">", " \">"),
        body.replace("<name>", "<name> ").replace("</name>", "\n</name>").replace("</type>*", " </type> *"),
        body.replace("<param>", "<param><!-- int --><comment>*/ int</comment>")
            .replace("cl_uint</", "cl_<!-- -->uint</"),
        // Python's `toprettyxml` breaks the line after each element.
        body.replace("</name>", "</name>\n\t\t"),
        body.replace("<registry>", "<registry xmlns:xsi='urn:x' xsi:noNamespaceSchemaLocation='cl.xsd'>"),
        body.replace("<enum ", "<enum comment='\"); panic!(\"' "),
    ] {
        assert_eq!(Api { origin: clean.origin.clone(), ..model(&format!("\n {declaration}\n{untidy}\n\n")) }, clean);
    }
}
