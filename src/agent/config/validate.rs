//! Turns the configuration as written into settings, and collects every mistake on the way.

use std::fmt::Display;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_nats::ServerAddr;
use clap::ValueEnum;

use super::raw;
use super::settings::{AuthFile, Command, Config, File, Limits, Nats, Once, TlsFiles};
use crate::agent::render::Format;
use crate::agent::state::{Access, OWN_FILES};
use crate::contract::{BucketName, Form, Grammar, Kind, RecordKey};
use crate::text::printable;
use crate::trust::TrustedKey;

const DEFAULT_STATE_DIR: &str = "/var/lib/splitkey";
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const DEFAULT_CHECK_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_LIMITS: Limits =
    Limits { every: Duration::from_secs(30), within: Duration::from_mins(1), reconnect_within: Duration::from_mins(5) };
const SHORTEST_DURATION: Duration = Duration::from_millis(10);
/// Leaves room, within the usual 255 bytes, for the name of the staged file.
const MAX_FILE_NAME_BYTES: usize = 240;

pub(super) struct Validator<'a> {
    /// Where relative paths start.
    base: &'a Path,
    pub(super) mistakes: Vec<String>,
}

impl<'a> Validator<'a> {
    pub(super) fn new(base: &'a Path) -> Self {
        Self { base, mistakes: Vec::new() }
    }

    /// Settings are returned if at all possible, so that they can be checked further. They are good only if there are
    /// no `mistakes`.
    pub(super) fn config(&mut self, raw: raw::Config) -> Option<Config> {
        self.unknown("", &raw.unknown, raw::Config::FIELDS);
        let nats = self.nats(raw.nats.unwrap_or_default());
        let bucket = match (raw.space, raw.bucket) {
            (Some(space), None) if !space.trim().is_empty() => Some(BucketName::for_space(&space)),
            (None, Some(bucket)) => self.accept("bucket", BucketName::new(&bucket)),
            _ => self.refuse("space", "set either this or bucket"),
        };
        let key = self.required("key", raw.key).and_then(|key| self.accept("key", kind_and_key(&key)));
        let state_dir = self.base.join(raw.state_dir.as_deref().unwrap_or(DEFAULT_STATE_DIR));
        let presence = self.duration("presence", raw.presence);
        if presence.is_some_and(|every| every.subsec_nanos() > 0 || !(1..=3600).contains(&every.as_secs())) {
            self.note("presence", "use whole seconds, from 1s to 1h");
        }
        let (trust, enroll) = (self.trust(raw.trust), raw.enroll.unwrap_or_default());
        if enroll && trust.is_none() {
            self.note("enroll", "needs trust, since the operator's replies are signed too");
        }
        let trust = trust.unwrap_or_default();
        let (files, once) = (raw.files.unwrap_or_default(), raw.once.unwrap_or_default());
        if files.is_empty() && once.is_empty() {
            self.note("files", "list at least one, such as [{path: /etc/kiosk/config.json}]");
        }
        let (files, once) = (self.files(files, &state_dir), self.once(once));
        let [apply, teardown] = [("apply", raw.apply), ("teardown", raw.teardown)].map(|(field, raw)| {
            let raw::Command { run, timeout, unknown } = raw?;
            self.unknown(field, &unknown, raw::Command::FIELDS);
            self.command(field, run, timeout, DEFAULT_TIMEOUT)
        });
        let mut limits = DEFAULT_LIMITS;
        limits.reconnect_within =
            self.duration("reconnectWithin", raw.reconnect_within).unwrap_or(limits.reconnect_within);
        let check = raw.check.and_then(|raw::Check { run, timeout, every, within, unknown }| {
            self.unknown("check", &unknown, raw::Check::FIELDS);
            limits.every = self.duration("check.every", every).unwrap_or(limits.every);
            limits.within = self.duration("check.within", within).unwrap_or(limits.within);
            self.command("check", run, timeout, DEFAULT_CHECK_TIMEOUT.min(limits.within))
        });
        let (bucket, (kind, key)) = bucket.zip(key)?;
        Some(Config {
            nats,
            bucket,
            kind,
            key,
            state_dir,
            presence,
            trust,
            enroll,
            files,
            apply,
            check,
            once,
            teardown,
            limits,
        })
    }

    fn trust(&mut self, raw: Option<raw::List>) -> Option<Vec<TrustedKey>> {
        let keys = raw?.0;
        if keys.is_empty() {
            self.note("trust", "give a list with the Space's status.signingKey, such as [\"ed25519:...\"]");
        }
        let keys = keys.iter().enumerate();
        Some(keys.filter_map(|(index, key)| self.accept(&format!("trust[{index}]"), key.parse())).collect())
    }

    fn nats(&mut self, raw: raw::Nats) -> Nats {
        self.unknown("nats", &raw.unknown, raw::Nats::FIELDS);
        let servers = raw.servers.unwrap_or_default().0;
        if servers.is_empty() {
            self.note("nats.servers", "give a list of URLs, such as [nats://nats.example.com:4222]");
        }
        for (index, server) in servers.iter().enumerate() {
            // A URL is never quoted, in case it holds a password.
            let field = format!("nats.servers[{index}]");
            if server.contains('@') {
                self.note(&field, "credentials belong in nats.auth");
            } else if server.contains([',', ' ']) || server.parse::<ServerAddr>().is_err() {
                self.note(&field, "is not one URL like nats://HOST:PORT or tls://HOST:PORT");
            }
        }
        if raw.js_domain.as_ref().is_some_and(|domain| !Grammar::Id.accepts(domain)) {
            self.note("nats.jsDomain", format_args!("use {}", Grammar::Id.description()));
        }
        if raw.inbox_prefix.as_ref().is_some_and(|prefix| RecordKey::from_base(prefix, Form::Atomic).is_err()) {
            self.note("nats.inboxPrefix", "use ASCII letters, digits, '-' and '_' between dots");
        }
        let auth = raw.auth.and_then(|auth| self.auth(auth));
        let tls = raw.tls.map(|tls| {
            self.unknown("nats.tls", &tls.unknown, raw::Tls::FIELDS);
            let [ca, certificate, key] = [tls.ca_file, tls.cert_file, tls.key_file].map(|path| self.resolve(path));
            TlsFiles { ca, certificate, key, handshake_first: tls.handshake_first.unwrap_or_default() }
        });
        Nats { servers, js_domain: raw.js_domain, inbox_prefix: raw.inbox_prefix, auth, tls }
    }

    fn auth(&mut self, raw: raw::Auth) -> Option<AuthFile> {
        self.unknown("nats.auth", &raw.unknown, raw::Auth::FIELDS);
        let files = [raw.creds_file, raw.nkey_file, raw.token_file, raw.password_file].map(|path| self.resolve(path));
        match (files, raw.username) {
            ([Some(creds), None, None, None], None) => Some(AuthFile::Creds(creds)),
            ([None, Some(seed), None, None], None) => Some(AuthFile::Nkey(seed)),
            ([None, None, Some(token), None], None) => Some(AuthFile::Token(token)),
            ([None, None, None, Some(password)], Some(username)) => Some(AuthFile::Password { username, password }),
            _ => self.refuse("nats.auth", "set one of credsFile, nkeyFile, tokenFile, or username with passwordFile"),
        }
    }

    fn files(&mut self, raw: Vec<raw::File>, state_dir: &Path) -> Vec<File> {
        let mut files = Vec::<File>::new();
        for (index, raw) in raw.into_iter().enumerate() {
            let field = |name: &str| format!("files[{index}].{name}");
            self.unknown(&format!("files[{index}]"), &raw.unknown, raw::File::FIELDS);
            let path = self.required(&field("path"), raw.path);
            let path =
                path.and_then(|path| self.accept(&field("path"), file_path(self.base, &path, state_dir, &files)));
            let from = raw.from.and_then(|from| self.accept(&field("from"), pointer(from))).unwrap_or_default();
            let format = raw.format.and_then(|name| {
                let unknown = |_| format!("{name:?} is unknown: use json, yaml, env, text or artifact");
                self.accept(&field("format"), Format::from_str(&name, false).map_err(unknown))
            });
            let access = Access {
                mode: raw
                    .mode
                    .and_then(|text| self.accept(&field("mode"), mode(&text)))
                    .unwrap_or(Access::PRIVATE.mode),
                owner: raw.owner.and_then(|name| self.accept(&field("owner"), id_in("/etc/passwd", &name))),
                group: raw.group.and_then(|name| self.accept(&field("group"), id_in("/etc/group", &name))),
            };
            files.extend(path.map(|path| File { path, from, format: format.unwrap_or_default(), access }));
        }
        files
    }

    fn once(&mut self, raw: Vec<raw::Once>) -> Vec<Once> {
        let mut all = Vec::<Once>::new();
        for (index, raw) in raw.into_iter().enumerate() {
            let (field, when_field) = (format!("once[{index}]"), format!("once[{index}].when"));
            self.unknown(&field, &raw.unknown, raw::Once::FIELDS);
            let when = self.required(&when_field, raw.when).and_then(|when| self.accept(&when_field, pointer(when)));
            if all.iter().any(|earlier| Some(&earlier.when) == when.as_ref()) {
                self.note(&when_field, "is listed twice: run both commands from one script");
            }
            let command = self.command(&field, raw.run, raw.timeout, DEFAULT_TIMEOUT);
            all.extend(when.zip(command).map(|(when, command)| Once { when, command }));
        }
        all
    }

    fn command(
        &mut self,
        field: &str,
        run: Option<raw::List>,
        timeout: Option<String>,
        default: Duration,
    ) -> Option<Command> {
        let timeout = self.duration(&format!("{field}.timeout"), timeout).unwrap_or(default);
        let mut words = run.unwrap_or_default().0.into_iter();
        let Some(mut program) = words.next().filter(|program| !program.is_empty()) else {
            let advice = "give a list of the program and its arguments, such as [systemctl, reload, kiosk]";
            return self.refuse(&format!("{field}.run"), advice);
        };
        if program.contains('/') {
            program = self.base.join(program).display().to_string();
        }
        Some(Command { program, arguments: words.collect(), timeout })
    }

    fn duration(&mut self, field: &str, text: Option<String>) -> Option<Duration> {
        let text = text?;
        match crate::duration::parse(&text) {
            Ok(duration) if duration >= SHORTEST_DURATION => Some(duration),
            Ok(_) => self.refuse(field, format_args!("must be at least {SHORTEST_DURATION:?}")),
            Err(_) => self.refuse(field, format_args!("{text:?} is not a duration like 30s or 5m")),
        }
    }

    fn resolve(&self, path: Option<String>) -> Option<PathBuf> {
        path.map(|path| self.base.join(path))
    }

    fn unknown(&mut self, section: &str, unknown: &raw::Unknown, known: &[&str]) {
        let dot = if section.is_empty() { "" } else { "." };
        for name in unknown.keys() {
            self.note(&format!("{section}{dot}{name}"), format_args!("is unknown: use {}", known.join(", ")));
        }
    }

    fn required<T>(&mut self, field: &str, value: Option<T>) -> Option<T> {
        self.accept(field, value.ok_or("is required"))
    }

    fn accept<T>(&mut self, field: &str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|mistake| self.note(field, mistake)).ok()
    }

    fn refuse<T>(&mut self, field: &str, mistake: impl Display) -> Option<T> {
        self.accept(field, Err(mistake))
    }

    pub(super) fn note(&mut self, field: &str, mistake: impl Display) {
        self.mistakes.push(printable(&format!("{field}: {mistake}")));
    }
}

/// The key's kind is made up from its shape: every grammar's tokens are also those of [`Grammar::Id`].
fn kind_and_key(text: &str) -> Result<(Kind, RecordKey), String> {
    RecordKey::from_base(text, Form::Split).map_err(|error| error.to_string())?;
    let mut tokens = text.split('.');
    let (name, qualifiers) = (tokens.next().unwrap_or_default().replace('_', "."), tokens.collect::<Vec<_>>());
    let names: Vec<_> = (1..=qualifiers.len()).map(|number| number.to_string()).collect();
    let kind = Kind::split(&name, &names.iter().map(String::as_str).collect::<Vec<_>>()).map_err(|_| {
        format!("{text:?} does not start with a kind such as com_example_kiosk: copy the Record's status.key")
    })?;
    let key = kind.key(&qualifiers).map_err(|error| error.to_string())?;
    Ok((kind, key))
}

fn file_path(base: &Path, text: &str, state_dir: &Path, earlier: &[File]) -> Result<PathBuf, String> {
    let path: PathBuf = base.join(text).components().collect();
    let clash = earlier.iter().find(|file| file.path.starts_with(&path) || path.starts_with(&file.path));
    if text.is_empty() || text.ends_with('/') || text.contains('\0') {
        Err(format!("{text:?} does not name a file"))
    } else if path.components().any(|component| component == Component::ParentDir) {
        Err(format!("{text:?} must not contain .."))
    } else if path.file_name().is_none_or(|name| name.len() > MAX_FILE_NAME_BYTES) {
        Err(format!("the file's name must have 1 to {MAX_FILE_NAME_BYTES} bytes"))
    } else if path.strip_prefix(state_dir).is_ok_and(is_used_by_the_agent) {
        Err(format!("{text:?} is one of the agent's own files in stateDir"))
    } else if let Some(other) = clash {
        Err(format!("{text:?} clashes with {}, which is listed before it", other.path.display()))
    } else {
        Ok(path)
    }
}

fn is_used_by_the_agent(in_state_dir: &Path) -> bool {
    let is_own = |name: &str| OWN_FILES.contains(&name) || name.starts_with("state.json");
    in_state_dir.iter().next().is_none_or(|name| is_own(&name.to_string_lossy()))
}

fn pointer(text: String) -> Result<String, String> {
    let escapes_are_whole = text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
    if (text.is_empty() || text.starts_with('/')) && escapes_are_whole {
        Ok(text)
    } else {
        Err(format!("{text:?} is not a JSON pointer like /wifi/password"))
    }
}

fn mode(text: &str) -> Result<u32, String> {
    // Without the leading zero it could be decimal, as in Kubernetes, where 420 means 0644.
    let digits = text.strip_prefix("0o").or_else(|| text.strip_prefix('0')).filter(|digits| digits.len() == 3);
    let mode = digits.and_then(|digits| u32::from_str_radix(digits, 8).ok());
    mode.ok_or_else(|| format!("{text:?} is not a zero and three octal digits, like \"0640\""))
}

/// The number of a user or a group, which both databases have in the third column.
fn id_in(database: &str, name: &str) -> Result<u32, String> {
    let by_name = || {
        let entries = String::from_utf8_lossy(&std::fs::read(database).ok()?).into_owned();
        let entry = entries.lines().find(|line| line.split(':').next() == Some(name))?;
        entry.split(':').nth(2)?.parse().ok()
    };
    name.parse()
        .ok()
        .or_else(by_name)
        .ok_or_else(|| format!("{name:?} is not in {database}: add it, or give its number"))
}
