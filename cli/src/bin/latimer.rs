//! The `latimer` command.

fn main() -> std::process::ExitCode {
    latimer_cli::latimer(std::env::args_os())
}
