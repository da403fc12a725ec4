//! The command line. Nothing outside this module touches the terminal or the environment.

mod args;
mod bulletin;
mod commands;
mod detach;
mod exit;
mod progress;
mod records;
mod screen;
mod signals;
mod site;
mod terminal;

use std::process::ExitCode;

pub use self::args::Cli;
use self::args::Command;
use self::commands::{
    completions, demo, doctor, init, logs, plan, report, run, skill, skip, status, stop,
};
use self::exit::{Failure, Outcome};
use self::site::Host;

pub fn main() -> ExitCode {
    let cli = Cli::read();
    let outcome = signals::runtime().and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(cli));
        // Dropping it would wait for any thread that is still blocked on a child.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(Failure::announce).into()
}

async fn dispatch(cli: Cli) -> Outcome {
    let host = Host::at(cli.directory.as_deref())?;
    match cli.command {
        None => run::main(host, cli.run).await,
        Some(Command::Plan(args)) => plan::main(host, args).await,
        Some(Command::Demo(args)) => demo::main(host, args).await,
        Some(Command::Init(args)) => init::main(host, args).await,
        Some(Command::Doctor(args)) => doctor::main(host, args).await,
        Some(Command::Status(args)) => status::main(host, args).await,
        Some(Command::Logs(args)) => logs::main(host, args).await,
        Some(Command::Report(args)) => report::main(host, args).await,
        Some(Command::Stop(args)) => stop::main(host, args).await,
        Some(Command::Skip(args)) => skip::main(host, args).await,
        Some(Command::Skill(args)) => skill::main(host, args),
        Some(Command::Completions(args)) => completions::main(args),
    }
}
