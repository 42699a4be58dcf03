//! The `vpa-index` command. Under the name `kubectl-vpa_index` it is a kubectl plugin.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    vpa_index::run()
}
