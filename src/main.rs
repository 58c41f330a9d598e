fn main() -> std::process::ExitCode {
    spanhouse::internal::main()
}
