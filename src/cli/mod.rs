//! The commands.
//!
//! A query command is a client of the HTTP API and nothing more. Without `--server` it calls the
//! same router in its own process, so a server, a data folder, files and a cluster answer alike.

mod args;
mod history;
mod invocation;
mod lists;
mod local;
mod problems;
mod query;
mod remote;
mod serve;
mod status;
mod table;
mod terminal;
mod trust;
mod upkeep;
mod why;

use std::process::ExitCode;

use clap::CommandFactory;
use tokio::signal::unix::{SignalKind, signal};

use args::{Cli, Command};

/// How a command ended that could answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Fine,
    FoundError,
}

impl Outcome {
    fn error_if(found: bool) -> Self {
        if found { Self::FoundError } else { Self::Fine }
    }
}

/// Runs the command that the process's arguments name.
///
/// The status is 0 if all is fine, 1 if an error was found, and 2 if there is no answer.
pub fn run() -> ExitCode {
    let command = invocation::parse();

    // sled panics on damaged files. That is caught and reported by cause, so it needs no trace.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().contains("/sled-") => tracing::warn!(%panic, "sled panicked"),
        _ => report_panic(panic),
    }));

    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(command));
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::FoundError) => ExitCode::from(1),
        Err(error) => {
            terminal::complain("error", &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn execute(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Serve(flags) => serve::serve(*flags).await,
        Command::Why(args) => why::why(args).await,
        Command::Vpas(args) => lists::vpas(args).await,
        Command::Overlaps(args) => problems::overlaps(args).await,
        Command::Findings(args) => problems::findings(args).await,
        Command::Check(args) => problems::check(args).await,
        Command::Machines(args) => lists::machines(args).await,
        Command::NodeGroups(args) => lists::node_groups(args).await,
        Command::Status(args) => status::status(args).await,
        Command::History(args) => history::history(args).await,
        Command::Events(args) => history::events(args).await,
        Command::Backup(args) => upkeep::backup(args).await,
        Command::Restore { file, store } => upkeep::restore(&file, &store.data_dir),
        Command::Verify(store) => upkeep::verify(&store.data_dir),
        Command::Rebuild(store) => upkeep::rebuild(&store.data_dir),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vpa-index", &mut script);
            // clap_complete spells a hyphenated program in two ways, so that bash finds no command's flags.
            let script = String::from_utf8_lossy(&script).replace("vpa__subcmd__index", "vpa__index");
            terminal::print(&script).map(|()| Outcome::Fine)
        }
        Command::Version => terminal::print(&Cli::command().render_version()).map(|()| Outcome::Fine),
    }
}

/// From this call on, SIGTERM and SIGINT end the returned future instead of the process.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
