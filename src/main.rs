#[global_allocator]
static ALLOCATOR: ptxray::allowance::Metered = ptxray::allowance::Metered;

fn main() -> std::process::ExitCode {
    ptxray::cli::main()
}
