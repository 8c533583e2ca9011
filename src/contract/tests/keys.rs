use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use serde_json::json;

use crate::contract::{
    BucketName, Form, Grammar, InvalidStatus, Kind, KindError, Qualifier, RecordKey, Registry, Revision,
    canonical_json, observed_spec_revision,
};
use crate::fuzz;

const GRAMMARS: [Grammar; 7] =
    [Grammar::Id, Grammar::Ep, Grammar::Own, Grammar::Uid, Grammar::Pool, Grammar::Hex, Grammar::Tgt];

/// Text near the edges of the grammars, and now and then past them.
fn text(rng: &mut impl Rng) -> String {
    let alphabets = ["0af", "az09", "az-", "ab.", "aZ_", "aZ_-", "a.*> é\n"];
    let alphabet: Vec<_> = alphabets.choose(rng).unwrap().chars().collect();
    match *[0, 1, 2, 5, 25, 26, 32, 33, 64, 65].choose(rng).unwrap() {
        2 => (*["ep", "spec", "status"].choose(rng).unwrap()).to_owned(),
        length => (0..length).map(|_| *alphabet.choose(rng).unwrap()).collect(),
    }
}

fn fitting(rng: &mut impl Rng, grammar: Grammar) -> String {
    std::iter::repeat_with(|| text(rng)).find(|text| grammar.accepts(text)).unwrap()
}

#[test]
fn every_key_that_is_built_parses_back_to_its_kind_qualifiers_and_part() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut registry = Registry::core();
    for n in 0..20 {
        let qualifiers = (0..n % 5).map(|q| Qualifier::new(q.to_string(), *GRAMMARS.choose(rng).unwrap()));
        let form = if n % 2 == 0 { Form::Split } else { Form::Atomic };
        registry.register(Kind::third_party(&format!("com.example.k{n}"), form, qualifiers).unwrap()).unwrap();
    }
    for kind in registry.kinds().flat_map(|kind| [kind; 20]) {
        let values: Vec<_> = kind.qualifiers().iter().map(|qualifier| fitting(rng, qualifier.grammar)).collect();
        let key = kind.key(&values).unwrap();
        assert_eq!(kind.qualifiers_of(&key).as_ref(), Some(&values));
        assert_eq!(RecordKey::from_base(key.base(), kind.form()).as_ref(), Ok(&key));
        for &part in kind.form().parts() {
            let text = key.part(part).unwrap();
            let parsed = registry.parse(&text).unwrap();
            assert_eq!((parsed.kind, parsed.part, parsed.record().as_ref()), (kind, part, Some(&key)));
            assert_eq!(key.part_of(&text), Some(part));
        }
    }
}

#[test]
fn no_qualifier_adds_a_token_or_a_wildcard_to_a_key() {
    let rng = &mut StdRng::seed_from_u64(2);
    let mut built = 0;
    for _ in 0..5000 {
        let qualifier = Qualifier::new("q", GRAMMARS[rng.random_range(0..GRAMMARS.len())]);
        if let Ok(key) = Kind::third_party("a.b", Form::Atomic, [qualifier]).unwrap().key(&[text(rng)]) {
            let token = key.base().strip_prefix("a_b.").unwrap();
            assert!(!token.is_empty() && !token.contains(['.', '*', '>', ' ', '\n', 'é']), "{key}");
            built += 1;
        }
    }
    assert!((500..4500).contains(&built), "{built}");
}

#[test]
fn fuzzed_keys_are_refused_or_name_a_record_that_has_exactly_that_key() {
    let mut registry = Registry::core();
    registry.register(Kind::split("com.example.door", &["site", "floor"]).unwrap()).unwrap();
    let kinds: Vec<_> = registry.kinds().collect();
    fuzz::cases(5_000, |rng| {
        let kind = kinds.choose(rng).unwrap();
        let values: Vec<_> = kind.qualifiers().iter().map(|qualifier| fitting(rng, qualifier.grammar)).collect();
        let valid = kind.key(&values).unwrap().part(*kind.form().parts().choose(rng).unwrap()).unwrap();
        let key = fuzz::mutated_text(&valid, &[".spec", ".status", &format!(".{}", text(rng))], rng);

        if RecordKey::from_base(&key, kind.form()).is_ok() {
            let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '*' | '>');
            assert!(key.chars().all(is_plain) && !key.split('.').any(str::is_empty), "{key:?}");
        }
        let parsed = registry.parse(&key).and_then(|parsed| Some((parsed.record()?, parsed.part)));
        parsed.inspect(|(record, part)| assert_eq!(record.part(*part).as_ref(), Ok(&key))).is_some()
    });
}

#[test]
fn the_authority_kinds_are_the_six_of_the_contract() {
    let registry = Registry::core();
    let authority: Vec<_> = registry.kinds().filter(|kind| kind.is_authority()).map(Kind::token).collect();
    assert_eq!(authority, ["frontier", "govern", "lifecycle", "oblig", "policy", "uid"]);
    assert_eq!(registry.kinds().count(), 23);
}

#[test]
fn a_token_takes_a_second_grammar_only_if_its_shape_differs() {
    let mut registry = Registry::core();
    let mut register = |qualifiers| registry.register(Kind::split("a.b", qualifiers).unwrap());
    assert_eq!(register(&["x"]), Ok(()));
    assert_eq!(register(&["x", "y"]), Ok(()));
    assert_eq!(register(&["z"]), Err(KindError::Registered("a.b".into())));
    assert_eq!(Kind::split("a.b", &["x", "x"]), Err(KindError::RepeatedQualifier("x".into())));
}

#[test]
fn names_that_would_break_a_subject_are_refused() {
    for name in ["", "a..b", "a.*", "a.>", "a b", &"a".repeat(2049)] {
        assert!(RecordKey::from_base(name, Form::Split).is_err(), "{name}");
        assert!(BucketName::new(name).is_err(), "{name}");
    }
}

#[test]
fn an_observed_revision_is_a_whole_number_however_it_is_written() {
    let observed = |value| observed_spec_revision(&json!({"observedSpecRevision": value}));
    assert_eq!(observed(json!(7.0)), Ok(Revision::new(7)));
    assert_eq!(observed(json!(9_007_199_254_740_991_u64)), Ok(Revision::new((1 << 53) - 1)));
    for value in [json!(7.5), json!(-1), json!("7"), json!(null), json!(1e30)] {
        assert_eq!(observed(value), Err(InvalidStatus::NotARevision));
    }
}

#[test]
fn canonical_json_rounds_large_integers_as_ecmascript_does() {
    assert_eq!(canonical_json(&json!(9_007_199_254_740_993_u64)).unwrap(), "9007199254740992");
}
