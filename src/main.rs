//! The `vpa-index` command. Under the name `kubectl-vpa_index` it is a kubectl plugin.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    vpa_index::run()
}
