#[global_allocator]
static ALLOCATOR: ptxray::binary::Metered = ptxray::binary::Metered;

fn main() -> std::process::ExitCode {
    ptxray::binary::main()
}
