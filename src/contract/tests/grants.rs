use crate::contract::{
    BucketName, Form, Kind, Mediation, Registry,
    grants::{Grant, GrantError, Role},
};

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
fn the_nsc_commands_scope_a_signing_key_and_issue_a_user_under_it() {
    let grant = grant(Role::Worker, door()).for_key(door().key(&["3"]).unwrap()).with_inbox_prefix("_INBOX_3");
    let permissions = grant.permissions().unwrap();
    let expected = r"nsc edit signing-key --sk generate --role=door-3 \
  --allow-pub '$JS.API.CONSUMER.CREATE.KV_b.*.$KV.b.a_door.3.*' \
  --allow-pub '$KV.b.a_door.3.status' \
  --allow-pub 'splitkey.alive.b.a_door.3' \
  --allow-sub '_INBOX_3.>'
nsc add user --name=door-3 --private-key=door-3
nsc generate creds --name=door-3 --output-file=door-3.creds
";
    assert_eq!(permissions.to_nsc("door-3").unwrap(), expected);
    assert!(permissions.to_nsc("door 3").is_err());
}
