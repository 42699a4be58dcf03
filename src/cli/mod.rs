//! The commands.
//!
//! A query command asks a typed question, of a server or in its own process, and prints the answer. So a server,
//! a data folder, files and a cluster answer alike.

mod args;
mod client;
mod commands;
mod flags;
mod gate;
mod invocation;
mod kinds;
mod outcome;
mod render;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::budget;
use args::{Cli, Command};
use outcome::Outcome;
use render::terminal;

/// Runs the command that the process's arguments name.
///
/// The status is 0 if all is fine, 1 if an error was found, and 2 if there is no answer.
pub fn run() -> ExitCode {
    let command = invocation::parse();

    // sled panics on damaged files. That is caught and reported by cause, so it needs no trace.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        // Nothing catches one on sled's own thread, and closing sled would wait for that thread for ever.
        _ if std::thread::current().name() == Some("log flusher") => {
            let cause = panic.payload_as_str().unwrap_or("no message");
            terminal::error(&format!("sled's own thread panicked: {cause}. Start again; if it recurs, run `verify`"));
            std::process::exit(2)
        }
        Some(place) if place.file().contains("/sled-") => tracing::warn!(%panic, "sled panicked"),
        _ => report_panic(panic),
    }));

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().on_thread_start(budget::share_arena).build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(command));
        // Shutting it down would make a task that has just left `block_in_place` panic at its next timer.
        std::mem::forget(runtime);
        outcome
    });
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::FoundError) => ExitCode::from(1),
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn execute(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Serve(flags) => commands::serve::run(*flags).await,
        Command::Why(args) => commands::why::run(args).await,
        Command::Vpas(args) => commands::vpas::run(args).await,
        Command::Sizing(args) => commands::sizing::run(args).await,
        Command::Overlaps(args) => commands::overlaps::run(args).await,
        Command::Findings(args) => commands::findings::run(args).await,
        Command::Plan(args) => commands::plan::run(args).await,
        Command::Checkpoints(args) => commands::checkpoints::run(args).await,
        Command::Check(args) => commands::check::run(args).await,
        Command::Machines(args) => commands::machines::run(args).await,
        Command::NodeGroups(args) => commands::node_groups::run(args).await,
        Command::Status(args) => commands::status::run(args).await,
        Command::Timeline(args) => commands::timeline::run(args).await,
        Command::History(args) => commands::history::run(args).await,
        Command::Events(args) => commands::events::run(args).await,
        Command::Fleet(command) => commands::fleet::run(command).await,
        Command::Backup(args) => commands::backup::run(args).await,
        Command::Restore { file, store } => commands::restore::run(&file, &store.data_dir),
        Command::Verify(store) => commands::verify::run(&store.data_dir),
        Command::Rebuild(store) => commands::rebuild::run(&store.data_dir),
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
