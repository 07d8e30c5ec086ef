//! The `history-cli` command.

fn main() -> std::process::ExitCode {
    history_cli::start(env!("CARGO_BIN_NAME"))
}
