//! A workflow in HWL, compiled by Cargo: `cargo run --release --example primes -- blocks=1000`.

henson::include_workflow!("primes.hwl");

fn main() -> std::process::ExitCode {
    primes::main()
}
