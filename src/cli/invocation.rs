//! From the process's arguments and environment to a command, with kubectl's habits.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches};

use super::args::{Cli, Command};
use super::render::terminal;

const PLUGIN: &str = "kubectl-vpa_index";
/// The flags that say where a query's answer comes from.
const SOURCES: [&str; 6] = ["server", "in_cluster", "data_dir", "from", "fleet", "all_contexts"];

/// Ends the process if the arguments are wrong or ask for help.
pub fn parse() -> Command {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let is_plugin = words.first().is_some_and(|program| Path::new(program).file_name() == Some(PLUGIN.as_ref()));
    let definition = if is_plugin { as_plugin(Cli::command()) } else { Cli::command().bin_name("vpa-index") };
    let definition = definition.mut_subcommands(|command| command.mut_args(without_empty_variable));
    put_command_first(&mut words, &definition);

    let mut matches = definition.clone().get_matches_from(&words);
    if let Some((name, given)) = matches.subcommand().filter(|(name, _)| *name != "serve") {
        let typed: Vec<&Arg> = definition.find_subcommand(name).map(|it| typed_flags(it, given)).unwrap_or_default();
        // A source on the command line is the one that is meant, whatever the environment names.
        let is_typed = |ids: &[&str]| typed.iter().any(|flag| ids.contains(&flag.get_id().as_str()));
        let is_overruled = |flag: &Arg| match flag.get_id().as_str() {
            "fleet" => is_typed(&SOURCES) || is_typed(&["kubeconfig", "context"]),
            "context" => is_typed(&["all_contexts"]),
            id => SOURCES.contains(&id) && is_typed(&SOURCES),
        };
        if definition.find_subcommand(name).is_some_and(|it| it.get_arguments().any(is_overruled)) {
            let typed_only = |flag: Arg| if is_overruled(&flag) { flag.env(None) } else { flag };
            matches = definition.clone().mut_subcommand(name, |it| it.mut_args(typed_only)).get_matches_from(&words);
        }
        if matches
            .subcommand()
            .is_some_and(|(_, given)| given.ids().any(|id| ["server", "in_cluster", "fleet"].contains(&id.as_str())))
        {
            for flag in typed.iter().filter(|flag| is_up_to_the_server(flag)).filter_map(|flag| flag.get_long()) {
                terminal::warning(&format!("--{flag} has no effect: the server answers by its own flags"));
            }
        }
        if is_typed(&["fleet"]) && is_typed(&["context"]) {
            terminal::warning("--context picks no cluster of a fleet; --cluster-name does");
        }
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command
}

fn as_plugin(definition: clap::Command) -> clap::Command {
    let reworded = |command: clap::Command| {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        command.after_help(examples.replace(" vpa-index ", " kubectl vpa-index "))
    };
    reworded(definition).mut_subcommands(reworded).bin_name("kubectl vpa-index")
}

/// Charts and CI systems set a variable to nothing to mean that it is not set.
fn without_empty_variable(flag: Arg) -> Arg {
    let is_switch_too = flag.is_require_equals_set();
    let is_unset = |value: OsString| value.is_empty() || is_switch_too && value == "false";
    if flag.get_env().and_then(std::env::var_os).is_some_and(is_unset) { flag.env(None) } else { flag }
}

/// Makes `-n shop vpas` mean `vpas -n shop`.
fn put_command_first(words: &mut [OsString], definition: &clap::Command) {
    let flags = || definition.get_subcommands().flat_map(clap::Command::get_arguments);
    let with_value = || flags().filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set());
    let awaits_value = |word: &str| match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => with_value().any(|flag| flag.get_long() == Some(long)),
        // Of `-An`, the first letter that takes a value takes the rest of the word, if there is any.
        (None, Some(letters)) => {
            let first = letters.find(|letter| with_value().any(|flag| flag.get_short() == Some(letter)));
            first.is_some_and(|first| first + 1 == letters.len())
        }
        (None, None) => false,
    };
    let mut position = 1;
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy()).filter(|word| word.starts_with('-')) {
        position += if awaits_value(&word) { 2 } else { 1 };
    }
    let is_command = |word: &OsString| definition.find_subcommand(word).is_some();
    if let Some(leading) = words.get_mut(1..=position).filter(|leading| leading.last().is_some_and(is_command)) {
        leading.rotate_right(1);
    }
}

fn typed_flags<'a>(command: &'a clap::Command, given: &ArgMatches) -> Vec<&'a Arg> {
    let is_typed = |flag: &&Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    command.get_arguments().filter(is_typed).collect()
}

fn is_up_to_the_server(flag: &Arg) -> bool {
    flag.get_help_heading() == Some("Rules") || ["data_dir", "from"].contains(&flag.get_id().as_str())
}
