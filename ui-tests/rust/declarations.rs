#[henson::workflow]
mod declarations {
    #[pure]
    #[global]
    fn undecided() {}

    #[pure(retyr = 2)]
    fn misspelt() {}

    #[pure(trust)]
    fn no_value() {}

    #[pure = "yes"]
    fn no_brackets() {}

    #[cfg(unix)]
    #[pure]
    fn conditional() {}

    #[pure]
    fn no_body();

    #[pure(sources = ["a.c"])]
    fn body_and_sources() {}

    #[pure(sources = ["a.rs"])]
    fn rust_source();

    #[pure(abi = "c")]
    fn no_library();

    #[pure(cost = { fast = 1 })]
    fn placed() {}

    #[pure(params = ["x: i32"])]
    fn disagrees(_x: f64) {}

    #[pure(symbol = "not a path")]
    fn bad_symbol();

    #[pure(sources = ["a.c"])]
    fn native_vector() -> Vec<f64>;

    #[pure]
    fn generic<T>(_: T) {}

    #[pure]
    fn borrows(values: &[f64]) -> std::slice::Iter<'_, f64> {
        values.iter()
    }

    #[local]
    fn resizes(_: &mut Vec<f64>) {}

    #[pure]
    fn misplaced(#[param(default = 1)] _x: i32) {}

    #[pure]
    fn not_an_output(#[out] _x: i32) {}

    #[pure]
    fn no_length(#[out(2, 3)] _x: &mut [i32]) {}

    #[pure]
    fn not_computed(#[computed] _x: i32) {}

    #[pure]
    fn circular(#[computed(n + 1)] n: i32) -> i32 {
        n
    }

    #[puppet(sources = ["a.c"])]
    fn program_with_body() {}

    #[puppet]
    fn takes_array(_values: &[f64]) {}

    #[puppet(writes = ["t: int"], stack = "1")]
    fn bad_keys() {}

    #[group]
    fn no_default(_a: i32) {}

    #[group]
    fn bad_default(#[param(default = 1 + 1)] _b: i32) {}

    #[group]
    fn bad_key(#[param(value = 1)] _c: i32) {}

    #[group]
    fn bad_type(#[param(default = "one")] _d: i32) {}
}

fn main() {}
