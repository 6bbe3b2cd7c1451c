//! The `ct2-translator` command.

fn main() -> std::process::ExitCode {
    latimer_cli::ct2_translator(std::env::args_os())
}
