//! Reads the agent's configuration, and names each mistake in it.

pub(super) mod raw;
mod settings;
#[cfg(test)]
mod tests;
mod validate;

use std::io::Read;
use std::path::Path;

use rustix::fs::Access;

pub(super) use self::settings::{Command, Config, Limits};
use self::validate::Validator;
use crate::login::Login;
use crate::text::printable;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Each is one line that starts with the field.
pub(super) type Mistakes = Vec<String>;

pub(super) fn read(path: &Path) -> Result<raw::Config, Mistakes> {
    let mut text = String::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
        Ok(size) if size as u64 > MAX_FILE_BYTES => Err(vec!["is larger than 1 MiB".to_owned()]),
        Ok(_) => parse(&text),
        Err(error) => Err(vec![format!("cannot be read: {error}")]),
    }
}

fn parse(text: &str) -> Result<raw::Config, Mistakes> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| vec![printable(&error.to_string())])
}

/// The settings, with relative paths taken from `base`.
pub(super) fn validate(raw: raw::Config, base: &Path) -> Result<Config, Mistakes> {
    let mut validator = Validator::new(base);
    validator.config(raw).filter(|_| validator.mistakes.is_empty()).ok_or(validator.mistakes)
}

/// Also looks at this machine: the login's files, the programs, and `obstacle`s to each path. These do not keep the
/// agent from starting, since it may have a change to roll back.
pub(super) fn check(raw: raw::Config, base: &Path, obstacle: impl Fn(&Path) -> Option<String>) -> Mistakes {
    let mut validator = Validator::new(base);
    let Some(config) = validator.config(raw) else { return validator.mistakes };
    let auth = config.nats.read_auth().map(|auth| Login { auth, ..Login::default() });
    let tls = config.nats.read_tls().map(|tls| Login { tls, ..Login::default() });
    for (field, login) in [("nats.auth", auth), ("nats.tls", tls)] {
        if let Err(error) = login.and_then(|login| login.options()) {
            validator.note(field, error);
        }
    }
    for mistake in config.files.iter().filter_map(|file| obstacle(&file.path)) {
        validator.note("files", mistake);
    }
    let single = [("apply", &config.apply), ("check", &config.check), ("teardown", &config.teardown)];
    let commands = single.into_iter().filter_map(|(field, command)| Some((field, command.as_ref()?)));
    for (field, Command { program, .. }) in commands.chain(config.once.iter().map(|once| ("once", &once.command))) {
        if !is_runnable(program) {
            validator.note(&format!("{field}.run"), format_args!("{program:?} is not an executable file, nor on PATH"));
        }
    }
    validator.mistakes
}

fn is_runnable(program: &str) -> bool {
    // Joining an absolute path gives that path.
    let mut candidates = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    for directory in &mut candidates {
        directory.push(program);
    }
    candidates.iter().any(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}
