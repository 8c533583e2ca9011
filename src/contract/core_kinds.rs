//! The kinds that the contract itself defines. Everything known about them derives from this table.

use super::Form::{self, Atomic, Split};
use super::Grammar::{self, Ep, Hex, Id, Own, Pool, Tgt, Uid};
use super::WriteRule::{self, CreateOnly, CreateThenDelete, NeverDeleted, Revivable};
use super::{Kind, Mediation, Qualifier};

type Named = (&'static str, Grammar);

const ENDPOINT: Named = ("endpoint", Ep);
const C_OWNER: Named = ("cOwner", Own);
const C_ACTOR: Named = ("cActor", Own);
const C_UID: Named = ("cUid", Uid);
const OWNER: Named = ("owner", Own);
const ACTOR: Named = ("actor", Own);
const LIFECYCLE: Named = ("lifecycleUid", Uid);
const GOAL: Named = ("goalId", Id);
const RUN: Named = ("runId", Id);
const TOKEN: Named = ("token", Id);
const ID: Named = ("id", Id);

const COMMIT: &str = "commit-path";
const PROVISIONER: &str = "provisioner-registration";
const MINTING_MANAGER: &str = "minting-manager-commit";
const MINTING_AUTHORITY: &str = "minting-authority";

#[rustfmt::skip]
pub(super) fn all() -> Vec<Kind> {
    let for_callers = [
        row("svc",       Split,  Revivable,        PROVISIONER, &[ENDPOINT, ("instanceId", Uid)])
            .with_writers(PROVISIONER, "instance-commit-epoch-fenced"),
        row("signer",    Split,  NeverDeleted,     "operator-registry", &[("keyId", Id)]),
        row("handle",    Split,  CreateOnly,       "issuer-create-only", &[("issuerKeyId", Id), ID])
            .with_writers("issuer-create-only", "issuer-or-operator-monotonic")
            .with_status_write_rule(NeverDeleted),
        row("contracts", Split,  NeverDeleted,     "instance", &[ENDPOINT])
            .with_mediation(Mediation::Direct),
        row("goal",      Split,  NeverDeleted,     COMMIT, &[ENDPOINT, C_OWNER, C_ACTOR, C_UID, GOAL]),
        row("goalidx",   Atomic, CreateThenDelete, COMMIT, &[ENDPOINT, C_OWNER, C_ACTOR, C_UID, GOAL]),
        row("goaleff",   Atomic, NeverDeleted,     COMMIT, &[ENDPOINT, C_OWNER, C_ACTOR, C_UID, GOAL, ("gen", Id)]),
        row("epname",    Atomic, NeverDeleted,     COMMIT, &[ENDPOINT, ("nameToken", Id)]),
        row("epmig",     Atomic, NeverDeleted,     COMMIT, &[ENDPOINT]),
        row("cp",        Split,  NeverDeleted,     COMMIT, &[ENDPOINT, TOKEN]),
        row("lease",     Split,  NeverDeleted,     "pool-owner-lease-command",
            &[ENDPOINT, ("pool", Pool), C_OWNER, C_ACTOR, C_UID, ID]),
        row("run",       Split,  CreateOnly,       COMMIT, &[ENDPOINT, RUN])
            .with_status_write_rule(NeverDeleted),
        row("answer",    Atomic, CreateOnly,       COMMIT, &[ENDPOINT, TOKEN, ("answerId", Id)]),
        row("notice",    Split,  CreateOnly,       COMMIT, &[ENDPOINT, RUN, ("addresseeId", Id), ("noticeId", Id)]),
        row("program",   Atomic, CreateOnly,       COMMIT, &[ENDPOINT, RUN]),
        row("migration", Split,  CreateOnly,       COMMIT, &[ENDPOINT, RUN, ("migrationId", Id)]),
        row("lifecycle", Split,  NeverDeleted,     MINTING_MANAGER, &[OWNER, ACTOR, LIFECYCLE]),
    ];
    let for_the_authority = [
        row("lifecycle", Atomic, NeverDeleted,     MINTING_MANAGER, &[OWNER, ACTOR]),
        row("uid",       Atomic, CreateOnly,       MINTING_AUTHORITY, &[LIFECYCLE]),
        row("oblig",     Atomic, NeverDeleted,     "admission-mediator",
            &[("targetUid", Tgt), ENDPOINT, C_OWNER, C_ACTOR, C_UID, ID]),
        policy(),
        row("frontier",  Atomic, CreateOnly,       MINTING_AUTHORITY, &[LIFECYCLE]),
        row("govern",    Atomic, NeverDeleted,     PROVISIONER, &[ENDPOINT]),
    ];
    for_callers.into_iter().chain(for_the_authority.map(Kind::into_authority)).collect()
}

pub(super) fn policy() -> Kind {
    row("policy", Atomic, CreateOnly, PROVISIONER, &[ENDPOINT, ("digestHex", Hex)]).into_authority()
}

fn row(token: &str, form: Form, rule: WriteRule, writer: &str, qualifiers: &[Named]) -> Kind {
    let qualifiers = qualifiers.iter().map(|&(name, grammar)| Qualifier::new(name, grammar)).collect();
    Kind::unchecked(token, form, qualifiers)
        .with_writers(writer, writer)
        .with_write_rule(rule)
        .with_mediation(Mediation::Mediated)
}
