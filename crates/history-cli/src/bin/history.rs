//! The command under its first name. Scripts call it by its path, since bash and zsh would run
//! their own `history`.

fn main() -> std::process::ExitCode {
    history_cli::start(env!("CARGO_BIN_NAME"))
}
