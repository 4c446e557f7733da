fn main() -> std::process::ExitCode {
    henson_cli::main()
}
