//! The `tune` command.

use loopsmith::cli::Cli;
use loopsmith_engine::{Cause, Error};
use std::process::ExitCode;

/// Parsing and analysis recur once for each term of an expression.
const STACK_BYTES: usize = 1 << 30;

fn main() -> ExitCode {
    let cli = Cli::read();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| loopsmith::commands::run(cli));
    let error = match thread.map(|thread| thread.join()) {
        Ok(Ok(Ok(()))) => return ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => error,
        Ok(Err(_panic)) => return ExitCode::FAILURE,
        Err(error) => error.into(),
    };
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("tune: {error:#}");
    let is_refusal = error.downcast_ref::<Error>().is_some_and(|error| error.cause != Cause::Internal);
    ExitCode::from(if is_refusal { 2 } else { 1 })
}
