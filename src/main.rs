/// glibc's allocator keeps a batch's worth of memory for every thread that has encoded one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    spanhouse::internal::main()
}
