//! Declares the element types for C and Fortran, from the table that the compiler and the runtime share.

use henson_core::types::{ElementClass, Scalar};

/// The files that complete the runtime's `include/`, each with its path and its text.
pub fn files() -> [(&'static str, String); 2] {
    [
        ("include/henson/element_types.h", c_header()),
        ("include/henson/element_types.inc", fortran_modules()),
    ]
}

/// The name of a type's code in C and in Fortran's preprocessor.
fn code_name(element: Scalar) -> String {
    format!("HENSON_{}", element.name().to_uppercase())
}

fn c_header() -> String {
    let mut codes = String::new();
    let mut numbers = String::new();
    for element in Scalar::ALL {
        let name = code_name(element);
        codes += &format!("  {name} = {},\n", element as i32);
        if !matches!(element.class(), ElementClass::Logical | ElementClass::Pointer) {
            for c_type in element.c_types() {
                numbers += &format!(" \\\n  EACH({c_type}, {name})");
            }
        }
    }
    format!(
        "/* Generated from Henson's table of element types. */
#ifndef HENSON_ELEMENT_TYPES_H
#define HENSON_ELEMENT_TYPES_H

enum henson_kind {{
  HENSON_UNKNOWN = {},
{codes}  HENSON_STR = {}
}};

/* Calls EACH with every C type that is a number to the runtime, and with its kind. */
#define HENSON_NUMBERS_(EACH){numbers}

#endif
",
        Scalar::UNKNOWN_CODE,
        Scalar::TEXT_CODE
    )
}

/// Instantiates `numbers.inc` for each type that Fortran has, and joins the results in `henson_numbers`.
fn fortran_modules() -> String {
    let mut text = String::from("! Generated from Henson's table of element types.\n");
    let mut uses = String::new();
    for element in Scalar::ALL {
        let name = code_name(element);
        text += &format!("#define {name} {}\n", element as i32);
        let bytes = element.bytes();
        // gfortran's kind is the size of an integer, of a real number, or of half a complex one.
        let (family, fortran_type) = match element.class() {
            ElementClass::Signed => ("int", format!("integer({bytes})")),
            ElementClass::Float => ("real", format!("real({bytes})")),
            ElementClass::Complex => ("complex", format!("complex({})", bytes / 2)),
            ElementClass::Logical | ElementClass::Unsigned | ElementClass::Pointer => continue,
        };
        let module = format!("henson_{family}{}", 8 * bytes);
        text += &format!(
            "#define NUMBERS {module}
#define ELEMENT {fortran_type}
#define BYTES {bytes}
#define CODE {name}
#include \"numbers.inc\"
"
        );
        uses += &format!("  use {module}\n");
    }
    format!("{text}\nmodule henson_numbers\n{uses}end module\n")
}
