use std::time::Duration;

use super::*;
use crate::agent::plan::plan;
use crate::fuzz;

const VALID: &str = "\
nats: {servers: [nats://127.0.0.1:4222], auth: {username: lobby, passwordFile: password}, tls: {handshakeFirst: true}}
space: demo
key: com_example_kiosk.berlin.lobby
presence: 30s
files:
  - {path: /etc/kiosk/config.json, mode: 0640, owner: root, group: 7}
  - {path: wifi.psk, from: /wifi/password, format: text}
apply: {run: [./reload, 1.10, 0x10, true, no], timeout: 90s}
check: {run: [curl, -fsS, 'localhost:8080/health'], within: 5s}
once: [{when: /rebootAt, run: [systemctl, reboot]}]
";

fn load(text: &str) -> Result<Config, Mistakes> {
    validate(parse(text)?, Path::new("/etc/splitkey"))
}

#[test]
fn values_are_read_as_they_were_typed_and_paths_start_beside_the_file() {
    let config = load(VALID).unwrap();
    let (apply, access) = (config.apply.unwrap(), config.files[0].access);
    assert_eq!(Path::new(&apply.program), Path::new("/etc/splitkey/reload"));
    assert_eq!(apply.arguments, ["1.10", "0x10", "true", "no"]);
    assert_eq!((access.mode, access.owner, access.group), (0o640, Some(0), Some(7)));
    assert_eq!((config.files[1].path.to_str(), config.files[1].access.mode), (Some("/etc/splitkey/wifi.psk"), 0o600));
    assert_eq!(config.check.unwrap().timeout, Duration::from_secs(5));
    assert_eq!(config.limits.reconnect_within, Duration::from_mins(5));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}---\n{VALID}\n").replace('\n', "\r\n");
    assert_eq!(format!("{:?}", load(&saved).unwrap()), format!("{:?}", load(VALID).unwrap()));
}

#[test]
fn every_mistake_is_named_at_once_and_no_password_is_quoted() {
    let mistakes = load(
        "
        nats: {servers: ['nats://a:hunter2@b', 'http://b'], jsDomain: a.b, auth: {password: hunter2}}
        space: demo
        bucket: demo
        key: com.example.kiosk.lobby
        presence: 2h
        trust: [abc]
        enroll: true
        files:
          - {path: /etc/a, from: wifi, format: toml, mode: 420, group: no-such-group}
          - {path: /etc/./a}
          - {path: /etc/../b}
          - {path: /var/lib/splitkey/state.json}
          - {mode: '4755'}
        apply: {run: systemctl reload kiosk, timeout: 60}
        check: {run: [], evry: 1s, within: 0s}
        once: [{when: /a, run: [a]}, {when: /a, run: [b]}]
        ",
    )
    .unwrap_err();
    let fields: Vec<_> = mistakes.iter().map(|mistake| mistake.split(": ").next().unwrap()).collect();
    assert_eq!(
        fields.join(" "),
        "nats.servers[0] nats.servers[1] nats.jsDomain nats.auth.password nats.auth space key presence trust[0] \
         files[0].from files[0].format files[0].mode files[0].group files[1].path files[2].path files[3].path \
         files[4].path files[4].mode once[1].when apply.timeout apply.run check.evry check.within check.run"
    );
    assert!(!mistakes.concat().contains("hunter2"));
}

#[test]
fn trust_is_never_off_by_mistake() {
    for (line, field) in
        [("trust: []", "trust:"), ("trust: ed25519:abc", "trust:"), ("trust:", "trust:"), ("enroll: true", "enroll:")]
    {
        assert!(load(&format!("{VALID}{line}\n")).unwrap_err()[0].starts_with(field), "{line}");
    }
}

#[test]
fn a_mistake_of_structure_is_named_by_its_line() {
    for text in ["space: a\nfiles: 3", "space: a\nspace: b", "space: a\napply: [a]"] {
        let mistakes = load(text).unwrap_err();
        assert!(mistakes[0].contains("line 2"), "{mistakes:?}");
    }
}

#[test]
fn a_spec_that_does_not_fit_is_refused_by_its_pointer() {
    let refusal = |spec: &str| plan(&load(VALID).unwrap(), None, spec.as_bytes()).err().unwrap();
    assert_eq!(refusal("{}"), "cannot write /etc/splitkey/wifi.psk: the value at /wifi/password is missing");
    assert!(refusal(r#"{"wifi": {"password": "a"}, "rebootAt": "now"}"#).contains("at /rebootAt is not a time"));
    let sealed = format!(r#"{{"wifi": {{"password": "splitkey-sealed-v1:{:032}:AA=="}}}}"#, 0);
    assert!(refusal(&sealed).starts_with("the value at /wifi/password is a secret"));
    assert!(refusal("{").starts_with("the spec is not JSON"));
}

#[test]
fn fuzzed_configurations_and_specs_never_panic() {
    let spec = r#"{"wifi": {"password": "a"}, "rebootAt": "2026-03-01T02:00:00+01:00"}"#;
    fuzz::cases(500, |rng| {
        let config = load(&fuzz::mutated_text(VALID, &["yaml", "env", "~", "..", "&a ", "*a", "1y"], rng));
        config.map(|config| drop(plan(&config, None, &fuzz::mutated(spec, &["60", "9999"], rng)))).is_ok()
    });
}
