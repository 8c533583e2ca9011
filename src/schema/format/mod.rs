//! The values of `format`. The API server's own are checked as it checks them, which is not always as their RFCs say.

mod address;
pub(super) mod time;

use std::collections::HashMap;
use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::json;

pub(super) use self::address::is_uri;
use super::fixed_regex::is_match;

/// The formats that JSON Schema defines.
static STANDARD: LazyLock<HashMap<&str, Validator>> = LazyLock::new(|| {
    let names = "date date-time duration email hostname idn-email idn-hostname ipv4 ipv6 iri iri-reference json-pointer \
                 regex relative-json-pointer time uri uri-reference uri-template uuid";
    let options = jsonschema::draft202012::options().should_validate_formats(true).should_ignore_unknown_formats(false);
    names.split(' ').filter_map(|name| Some((name, options.build(&json!({"format": name})).ok()?))).collect()
});

pub(super) struct Format {
    pub(super) name: String,
    check: Check,
}

enum Check {
    Kubernetes(fn(&str) -> bool),
    Standard(&'static Validator),
    /// A name that neither knows is a hint for readers, to the API server and to JSON Schema alike.
    None,
}

impl Format {
    /// With `standard`, JSON Schema's meaning goes before the API server's.
    pub(super) fn new(name: &str, standard: bool) -> Self {
        let standard = standard.then(|| STANDARD.get(name)).flatten().map(Check::Standard);
        let check = standard.or_else(|| kubernetes(name).map(Check::Kubernetes)).unwrap_or(Check::None);
        Self { name: name.to_owned(), check }
    }

    pub(super) fn accepts(&self, text: &str) -> bool {
        match self.check {
            Check::Kubernetes(accepts) => accepts(text),
            Check::Standard(validator) => validator.is_valid(&text.into()),
            Check::None => true,
        }
    }

    pub(super) fn is_standard(&self) -> bool {
        matches!(self.check, Check::Standard(_))
    }

    pub(super) fn is_known_to_kubernetes(&self) -> bool {
        kubernetes(&self.name).is_some()
    }

    /// Whether the API server, given this name, accepts every text that this format does.
    pub(super) fn is_safe_in_crd(&self) -> bool {
        let stricter = ["date-time", "duration", "email", "hostname", "uri"];
        !(self.is_standard() && stricter.contains(&self.name.as_str()))
    }
}

fn kubernetes(name: &str) -> Option<fn(&str) -> bool> {
    Some(match name.replace('-', "").as_str() {
        "bsonobjectid" => |text| is_match!(text, "^[[:xdigit:]]{24}$"),
        "byte" => |text| is_match!(text, "^([[:alnum:]+/]{4})*[[:alnum:]+/]{2}(==|[[:alnum:]+/][[:alnum:]+/=])$"),
        "cidr" => address::is_cidr,
        "creditcard" => is_credit_card,
        "date" => time::is_date,
        "datetime" => time::is_date_time,
        "duration" => |text| time::duration(text).is_some(),
        "email" => address::is_email,
        "hexcolor" => |text| is_match!(text, "^#?([[:xdigit:]]{3}){1,2}$"),
        "hostname" => address::is_hostname,
        "ipv4" => address::is_ipv4,
        "ipv6" => address::is_ipv6,
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,
        "mac" => address::is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_color,
        "ssn" => |text| is_match!(text, "^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$"),
        "uri" => is_uri,
        "uuid" => |text| is_uuid(text, None, false),
        "uuid3" => |text| is_uuid(text, Some(b'3'), false),
        "uuid4" => |text| is_uuid(text, Some(b'4'), true),
        "uuid5" => |text| is_uuid(text, Some(b'5'), true),
        _ => return None,
    })
}

fn is_uuid(text: &str, version: Option<u8>, has_variant: bool) -> bool {
    let digits = text.replace('-', "").into_bytes();
    is_match!(text, "^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$")
        && version.is_none_or(|version| digits.get(12) == Some(&version))
        && (!has_variant || digits.get(16).is_some_and(|variant| b"89abAB".contains(variant)))
}

fn is_space(c: char) -> bool {
    c.is_ascii_whitespace()
}

fn is_rgb_color(text: &str) -> bool {
    let is_channel =
        |part: &str| is_match!(part.trim_matches(is_space), "^(0|[1-9][0-9]?|1[0-9]{2}|2[0-4][0-9]|25[0-5])$");
    let channels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    channels.is_some_and(|channels| channels.split(',').count() == 3 && channels.split(',').all(is_channel))
}

/// Each digit times its weight, summed. An `X` is ten.
fn checksum(digits: &str, weights: impl Iterator<Item = u32>) -> u32 {
    digits.chars().zip(weights).map(|(digit, weight)| digit.to_digit(10).unwrap_or(10) * weight).sum()
}

fn is_isbn10(text: &str) -> bool {
    let digits = text.replace(|c| is_space(c) || c == '-', "");
    is_match!(&digits, "^[0-9]{9}[0-9X]$") && checksum(&digits, 1..).is_multiple_of(11)
}

fn is_isbn13(text: &str) -> bool {
    let digits = text.replace(|c| is_space(c) || c == '-', "");
    is_match!(&digits, "^[0-9]{13}$") && checksum(&digits, [1, 3].into_iter().cycle()).is_multiple_of(10)
}

fn is_credit_card(text: &str) -> bool {
    let digits = text.replace(|c: char| !c.is_ascii_digit(), "");
    let luhn = |(place, digit): (usize, u32)| if place % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 };
    is_match!(
        &digits,
        r"^(4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11})$"
    ) && digits.chars().rev().filter_map(|c| c.to_digit(10)).enumerate().map(luhn).sum::<u32>().is_multiple_of(10)
}
