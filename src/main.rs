fn main() -> std::process::ExitCode {
    ptxray::cli::main()
}
