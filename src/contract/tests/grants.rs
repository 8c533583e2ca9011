use crate::contract::grants::{Grant, GrantError, Role};
use crate::contract::{BucketName, Form, KeyPrefix, Kind, Mediation, Registry};

fn door() -> Kind {
    Kind::split("a.door", &["floor"]).unwrap()
}

fn grant(role: Role, kind: Kind) -> Grant {
    Grant::new(role, BucketName::new("b").unwrap(), [kind])
}

fn publish(grant: &Grant) -> Vec<String> {
    grant.permissions().unwrap().publish().to_vec()
}

#[test]
fn a_polling_spec_writer_creates_no_consumer() {
    assert_eq!(
        publish(&grant(Role::SpecWriter, door()).polling()),
        ["$JS.API.STREAM.INFO.KV_b", "$JS.API.STREAM.MSG.GET.KV_b", "$KV.b.a_door.*.spec"]
    );
}

#[test]
fn the_worker_of_a_mediated_kind_may_watch_but_not_write() {
    let grant = grant(Role::Worker, door().with_mediation(Mediation::Mediated)).for_key(door().key(&["3"]).unwrap());
    assert_eq!(publish(&grant), ["$JS.API.CONSUMER.CREATE.KV_b.*.$KV.b.a_door.3.*", "splitkey.alive.b.a_door.3"]);
    assert!(grant.permissions().unwrap().to_conf().contains("# a.door is mediated"));
}

#[test]
fn a_reader_of_lifecycle_details_cannot_watch_the_head() {
    let [detail, head] = Registry::core().grammars("lifecycle").to_vec().try_into().unwrap();
    assert_eq!(publish(&grant(Role::Reader, detail))[0], "$JS.API.CONSUMER.CREATE.KV_b.*.$KV.b.lifecycle.*.*.*.*");
    assert_eq!(grant(Role::Reader, head).permissions(), Err(GrantError::Authority("lifecycle".into())));
}

#[test]
fn a_grant_that_makes_no_sense_is_refused_with_the_reason() {
    let flag = Kind::third_party("a.flag", Form::Atomic, []).unwrap();
    let refused = [
        (Grant::new(Role::Reader, BucketName::for_space("s"), []), "name at least one kind"),
        (grant(Role::Worker, door()).for_key(flag.key(&[""; 0]).unwrap()), "a_flag is not a key of the kinds"),
        (grant(Role::Worker, flag), "a.flag is atomic"),
        (grant(Role::Worker, door()).polling(), "a worker does not poll"),
        (grant(Role::Reader, door()).managing_bucket(), "a reader does not manage the bucket"),
        (grant(Role::Reader, door()).in_domain("*"), "\"*\" is not a JetStream domain"),
        (grant(Role::Reader, door()).with_inbox_prefix("$KV"), "\"$KV\" is not an inbox prefix"),
    ];
    for (grant, reason) in refused {
        let error = grant.permissions().unwrap_err().to_string();
        assert!(error.starts_with(reason), "{error}");
    }
}

#[test]
fn a_name_that_a_shell_would_interpret_is_refused() {
    let permissions = grant(Role::Worker, door()).permissions().unwrap();
    for name in ["door 3", "$(id)", "a\"b", ""] {
        assert!(permissions.to_nsc(name).is_err(), "{name}");
    }
}

#[test]
fn a_prefix_keeps_wildcards_only_for_the_qualifiers_after_it() {
    let kind = Kind::split("a.lamp", &["shop", "aisle", "lamp"]).unwrap();
    let shop = KeyPrefix::parse(&kind, "a_lamp.berlin").unwrap();
    let expected = [
        "$JS.API.CONSUMER.CREATE.KV_b.*.$KV.b.a_lamp.berlin.*.*.*",
        "$JS.FC.*.*.KV_b.*.*",
        "$JS.FC.KV_b.*.*",
        "$KV.b.a_lamp.berlin.*.*.status",
        "splitkey.alive.b.a_lamp.berlin",
        "splitkey.alive.b.a_lamp.berlin.>",
    ];
    assert_eq!(publish(&grant(Role::Worker, kind.clone()).for_prefix(shop.clone())), expected);
    assert_eq!(
        grant(Role::Worker, door()).for_prefix(shop.clone()).permissions(),
        Err(GrantError::ForeignPrefix(shop))
    );
    for text in ["a_lam", "a_lamp.", "a_lamp.*", "a_lamp.berlin.>", "a_lamp.berlin.1.2.3", "a_door.3"] {
        assert_eq!(KeyPrefix::parse(&kind, text), None, "{text}");
    }
}

#[test]
fn only_workers_may_ping_and_only_the_operator_may_listen() {
    for role in [Role::SpecWriter, Role::StatusWriter, Role::Worker, Role::Reader] {
        let permissions = grant(role, door()).permissions().unwrap();
        let has_presence =
            |subjects: &[String]| subjects.iter().any(|subject| subject.starts_with("splitkey.alive.b."));
        assert_eq!(has_presence(permissions.publish()), role == Role::Worker, "{role}");
        assert_eq!(has_presence(permissions.subscribe()), role == Role::SpecWriter, "{role}");
    }
}
