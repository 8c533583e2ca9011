use std::fmt::Write;

use rand::seq::IndexedRandom;
use serde_json::json;

use super::*;
use crate::contract::{RESERVED_NAME, parse_json};
use crate::fuzz;

fn parse(text: &str) -> Result<Value, Problem> {
    parse_document(&ConfigMapKeyRef { name: "ring".into(), key: "value".into() }, text)
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let problem = parse(text).err().unwrap_or_else(|| panic!("{text:.80} is read"));
    assert!(problem.reason == Reason::InvalidSource && problem.message.contains(cause), "{text:.80}: {problem:?}");
}

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let expected = json!({"country": "no", "id": 9_007_199_254_740_993_i64, "name": "Café 🚀", "off": null});
    let saved = [
        "country: no\nid: 9007199254740993\nname: Café 🚀\n'off': null\n",
        "---\n---\ncountry: no\rid: 9007199254740993\rname: Café 🚀\roff: ~\n...\n---\n# end",
        "\u{feff}# ring 1\r\n---\r\ncountry: no\r\nid: 9007199254740993\r\nname: Café 🚀\r\noff:\r\n\r\n",
        r#"{"country":"no","id":9007199254740993,"name":"Caf\u00e9 \ud83d\ude80","off":null}"#,
        r#"{"country": no, "id": 9007199254740993, "name": "Café 🚀", "off": null,} # YAML"#,
        "\u{feff}{\r\n\t\"country\"\r\n:\t\"no\",\r\n\t\"id\": 9007199254740993,\r\n\t\"name\": \"Café 🚀\",\r\n\t\"off\": null\r\n}",
    ];
    for text in saved {
        assert_eq!(parse(text), Ok(expected.clone()), "{text:?}");
    }
}

#[test]
fn scalars_follow_the_core_schema() {
    let cases = [
        ("[0640, 08, -007, +1, -0, 0o17, 0xfF]", json!([640, 8, -7, 1, 0, 15, 255])),
        ("[18446744073709551615, -9223372036854775808]", json!([u64::MAX, i64::MIN])),
        ("[1., .5, 1e3, 1.10, 0.10000000000000001, 5e-324]", json!([1.0, 0.5, 1000.0, 1.1, 0.1, 5e-324])),
        (
            "[1_000, 0b1, -0x1, 0X1, 1:30, 1.2.3, 1e, .]",
            json!(["1_000", "0b1", "-0x1", "0X1", "1:30", "1.2.3", "1e", "."]),
        ),
        ("[inf, nan, NaN, Infinity, 2026-01-01]", json!(["inf", "nan", "NaN", "Infinity", "2026-01-01"])),
        ("[y, on, No, tRUE, True, FALSE, nULL, Null]", json!(["y", "on", "No", "tRUE", true, false, "nULL", null])),
        ("[!!str 1, ! 1, !!int '1', !!float 1, !!null '', !!seq []]", json!(["1", "1", 1, 1.0, null, []])),
        ("a: !!str\nb: &b\nc: *b\nd: ! ", json!({"a": "", "b": null, "c": null, "d": ""})),
        (
            "{80: a, 0x10: b, 1.10: c, true: d, y: e}",
            json!({"80": "a", "0x10": "b", "1.10": "c", "true": "d", "y": "e"}),
        ),
        (
            "{\"a\": \"\u{7f}\u{85}\u{2028}\\/\\\\\\\"\", \"<<\": {}}",
            json!({"a": "\u{7f}\u{85}\u{2028}/\\\"", "<<": {}}),
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(parse(text), Ok(expected), "{text}");
    }
}

#[test]
fn merged_maps_yield_to_own_keys_and_to_earlier_ones() {
    let text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 0, <<: [*a, *b]}\n- {'<<': *b}";
    let read = parse(text).unwrap();
    assert_eq!([&read[2], &read[3]], [&json!({"x": 0, "y": 1, "z": 2}), &json!({"<<": {"y": 2, "z": 2}})]);
}

#[test]
fn what_cannot_be_carried_exactly_is_refused_with_its_line_and_cause() {
    let reserved = format!("{RESERVED_NAME}: '[1]'");
    let second_lines = [
        ("password: !secret broker_login", "the tag !secret has no meaning"),
        ("b: !include\n  c: 1", "the tag !include"),
        ("!key b: 1", "the tag !key"),
        ("b: !!binary aGk=", "the tag !!binary"),
        ("b: !!set {c}", "the tag !!set"),
        ("b: !!int 1.5", "the tag !!int does not fit"),
        ("b: !!str [1]", "the tag !!str does not fit"),
        ("b: -.inf", "JSON has no number -.inf"),
        ("b: .NaN", "JSON has no number .NaN"),
        ("b: 18446744073709551616", "the integer 18446744073709551616 does not fit"),
        ("b: 0x10000000000000000", "the integer 0x1"),
        ("b: 1e999", "the number 1e999 is too large"),
        ("b: 1e-999", "the number 1e-999 would be rounded to 0.0"),
        ("b: 9007199254740993.0", "the number 9007199254740993.0 would be rounded"),
        ("b: 3.14159265358979323846", "the number 3.14159265358979323846 would be rounded"),
        ("'a': 2", "the key \"a\" is a duplicate"),
        ("b: {1: x, '1': y}", "the key \"1\" is a duplicate"),
        ("~: 1", "a key is null"),
        ("b: {{ template }}", "a key is a list or a map"),
        ("<<: 1", "<< merges only"),
        ("b: &b [*b]", "an alias is inside"),
        ("--- {b: 1}", "a second document"),
        ("b: \"\\ud83d\"", "this is not valid"),
        (&reserved, "the key $serde_json"),
    ];
    for (line, cause) in second_lines {
        assert_refused(&format!("a: 1\n{line}\n"), &format!("line 2: {cause}"));
    }
    let second_lines = [
        (r#""a": 2"#, "the key \"a\" is a duplicate"),
        (r#""b": -9223372036854775809"#, "the integer"),
        (r#""b": "\udc00""#, "a \\u escape is a lone surrogate"),
        (r#""b": , "c": 1"#, "this is not valid JSON"),
        (r#""b": NaN"#, "this is not valid JSON"),
        (r#""b": [1 2]"#, "this is not valid JSON"),
        (r#""b": 2 // two"#, "this is not valid JSON"),
    ];
    for (line, cause) in second_lines {
        assert_refused(&format!("\n{{\"a\": 1,\n{line}\n}}"), &format!("line 3: {cause}"));
    }
    assert_refused("%YAML 1.1\n---\na: 0640", "line 3: 0640 means something else");
    for (text, cause) in [("", "is empty"), ("# no\n", "is empty"), ("target 21", "single"), ("{\"a\": 1", "not valid")]
    {
        assert_refused(text, cause);
    }
}

#[test]
fn only_the_documented_limits_apply() {
    let nested = |levels: usize, inner: &str| format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels));
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    let copies = |bytes: usize| format!("- &a {}\n{}", "x".repeat(bytes), "- *a\n".repeat(1023));
    let within = [
        format!("a: &a {{x: 1}}\nb: {}", list("*a", 20_000)),
        format!("a: &a {{x: 1}}\nb: {}", list("{<<: *a}", 20_000)),
        list("&a 1", 60_000),
        format!("a:\n{}- 1", "# note\n".repeat(5000)),
        format!("{}: 1", "k".repeat(100_000)),
        format!("%NOTE {}\n---\na: 1", "word ".repeat(1000)),
        nested(64, "1"),
        nested(64, "x"),
        format!("{}x", "- ".repeat(64)),
        list("1", LIMIT.nodes - 1),
        copies(2048),
    ];
    for text in within {
        assert_eq!(parse(&text).err(), None, "{text:.40}");
    }
    let through_alias = format!("- &a {}\n- {}", nested(32, "x"), nested(32, "*a"));
    for text in [nested(65, "1"), nested(65, "x"), "- ".repeat(65), "[".repeat(100_000), through_alias] {
        assert_refused(&text, "more than 64 levels deep");
    }
    assert_refused(&list("1", LIMIT.nodes), "250000 nodes");
    assert_refused(&copies(2049), "2 MiB");
}

#[test]
fn an_alias_bomb_is_refused_by_both_dialects() {
    let mut bomb = "a0: &a0 []\n".to_owned();
    for level in 1..30 {
        writeln!(bomb, "a{level}: &a{level} [{}]", format!("*a{}, ", level - 1).repeat(10)).unwrap();
    }
    assert_refused(&bomb, "line 7: the document is too large");
    assert!(kubectl::read(&bomb).err().unwrap().to_string().contains("too large"));
}

#[test]
fn kubectl_s_surprises_are_warned_of_once_and_ordinary_text_is_not() {
    let warnings = |text: &str| -> Vec<String> {
        let documents = kubectl::read(text).unwrap();
        documents.iter().flat_map(|document| &document.warnings).map(|warning| warning.fault.to_string()).collect()
    };
    assert_eq!(warnings("a: [true, 'no', 8, 08, 1.0, 1e3, 0x1F, ~, 1:30, !!str on]\n80: b\n...\n"), [""; 0]);
    let cases = [
        ("{x: 1, y: 2}", "kubectl reads the key y as \"true\""),
        ("[&a no, *a]", "kubectl reads no as false"),
        ("mode: 0640", "kubectl reads 0640 as 416"),
        ("id: 12345678901234567890", "kubectl reads 12345678901234567890 as 12345678901234567000"),
        ("a: !secret b", "kubectl drops the tag !secret"),
        ("{a: 1, a: 2}", "the key \"a\" is a duplicate"),
        ("{a: 1, <<: {a: 2}}", "kubectl lets << overwrite the key \"a\""),
    ];
    for (text, expected) in cases {
        let found = warnings(&format!("first: 1\n---\n{text}"));
        assert!(matches!(&found[..], [only] if only.starts_with(&format!("line 3: {expected}"))), "{found:?}");
    }
    assert_eq!(warnings("a: 1\n...\nb: 2"), ["line 3: kubectl ignores this: put --- before it"]);
}

#[test]
fn fuzzed_documents_break_neither_dialect_and_json_reads_as_serde_json_reads_it() {
    let valid = [
        "base: &a {t: 21.5, 'on': [0x1, no, ~, !!str 1]}\nhall:\n  <<: *a\n  note: |\n    é\n? k\n: [\"\\u00e9\", *a]\n",
        r#"{"a": [1, -2.5e3, true, null], "b\\": {"é": "\"\ud83d\ude80\n\/"}, "c": []}"#,
    ];
    let words = ["&a ", "*a", "!!", "!!binary ", "<<: ", "\n---\n", "\n...\n", "\\ud83d", "\u{feff}", RESERVED_NAME];
    fuzz::cases(4_000, |rng| {
        let text = fuzz::mutated_text(valid.choose(rng).unwrap(), &words, rng);
        kubectl::read(&text).ok();
        let Ok(value) = parse(&text) else { return false };
        if let Ok(usual) = parse_json(text.as_bytes()) {
            assert_eq!(crate::lifecycle::Digest::of(&value), crate::lifecycle::Digest::of(&usual), "{text}");
        }
        assert_eq!(parse(&value.to_string()).as_ref(), Ok(&value), "{text}");
        true
    });
}
