//! Seeded mutation of valid input, for the tests whose names start with `fuzzed_`.
//!
//! | Variable | |
//! |---|---|
//! | `SPLITKEY_FUZZ_SECONDS` | Tries seeds for this long, from a random one on. `make fuzz` sets it |
//! | `SPLITKEY_FUZZ_SEED` | Starts at this seed, which a failure names |

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// What tends to matter in any syntax.
const TOKENS: &[&str] = &[
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "[[[[[[[[",
    ",",
    ": ",
    "\n",
    "\r",
    " ",
    ".",
    "*",
    ">",
    "-",
    "_",
    "/",
    "0",
    "-1",
    "1e999",
    "18446744073709551615",
    "99999999999999999999",
    "null",
    "\0",
    "\\u0000",
    "é",
    "🔑",
    "\u{202e}",
];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Runs `case` on `count` seeds. It says whether its input got past the parser, as some must, or little was tested.
pub(crate) fn cases(count: u64, mut case: impl FnMut(&mut StdRng) -> bool) {
    let (began, period) = (Instant::now(), setting("SPLITKEY_FUZZ_SECONDS").map(Duration::from_secs));
    let first = setting("SPLITKEY_FUZZ_SEED").or(period.map(|_| rand::random::<u32>().into())).unwrap_or(0);
    let (mut tried, mut parsed) = (0, 0);
    while tried < count || period.is_some_and(|period| began.elapsed() < period) {
        let seed = first + tried;
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut StdRng::seed_from_u64(seed))));
        parsed += u64::from(outcome.unwrap_or_else(|_| panic!("to repeat this, set SPLITKEY_FUZZ_SEED={seed}")));
        tried += 1;
    }
    println!("{tried} cases from seed {first}, of which {parsed} got past the parser");
    assert!(parsed > tried / 100);
}

/// `valid` after a few edits, which may insert the `words` of its own syntax.
pub(crate) fn mutated(valid: impl AsRef<[u8]>, words: &[&str], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = valid.as_ref().to_vec();
    for _ in 0..*[1, 1, 2, 3, 8].choose(rng).unwrap() {
        let [here, elsewhere] = [8, 64].map(|longest| {
            let start = rng.random_range(0..=bytes.len());
            start..(start + rng.random_range(0..longest)).min(bytes.len())
        });
        let (range, insert) = match rng.random_range(0..12) {
            0 => (here.start..bytes.len(), Vec::new()),
            1 | 2 => (here, Vec::new()),
            3 | 4 => (here, bytes[elsewhere].to_vec()),
            5 | 6 => (here, TOKENS.choose(rng).unwrap().as_bytes().to_vec()),
            7..=9 if let Some(word) = words.choose(rng) => (here, word.as_bytes().to_vec()),
            _ => {
                let flipped = bytes.get(here.start).map(|byte| byte ^ 1 << rng.random_range(0..8));
                (here.start..here.start + usize::from(flipped.is_some()), flipped.into_iter().collect())
            }
        };
        bytes.splice(range, insert);
    }
    bytes
}

pub(crate) fn mutated_text(valid: &str, words: &[&str], rng: &mut StdRng) -> String {
    String::from_utf8_lossy(&mutated(valid, words, rng)).into_owned()
}
