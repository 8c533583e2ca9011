//! Mutation of valid input, for the tests whose names start with `fuzzed_`.
//!
//! A case takes all its choices from a [`Choices`]. In `cargo test` they come from fixed seeds. In `make fuzz` they are
//! the bytes of libFuzzer's input, so coverage guides which mutations are tried.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng, TryRng};

/// How many edits an input gets. libFuzzer keeps what finds new code, and so can make use of many.
const EDITS: &[usize] = if cfg!(fuzzing_libfuzzer) { &[1, 2, 3, 4, 6, 8, 16, 32] } else { &[1, 1, 2, 3, 8] };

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

/// Given bytes, and seeded ones after those.
pub(crate) struct Choices {
    given: VecDeque<u8>,
    seeded: StdRng,
}

impl TryRng for Choices {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        let mut bytes = [0; 4];
        self.try_fill_bytes(&mut bytes).map(|()| u32::from_be_bytes(bytes))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes).map(|()| u64::from_be_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.seeded.fill_bytes(bytes);
        for byte in bytes {
            *byte = self.given.pop_front().unwrap_or(*byte);
        }
        Ok(())
    }
}

/// Runs `case` on `count` seeds. It says whether its input got past the parser, as some must, or little was tested.
pub(crate) fn cases(count: u64, mut case: impl FnMut(&mut Choices) -> bool) {
    let mut run =
        |given: &[u8], seed| case(&mut Choices { given: given.to_vec().into(), seeded: StdRng::seed_from_u64(seed) });
    let mut parsed = 0;
    for seed in 0..count {
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&[], seed)));
        parsed += u64::from(outcome.unwrap_or_else(|_| panic!("the case of seed {seed} failed")));
    }
    assert!(parsed > count / 100);

    #[cfg(fuzzing_libfuzzer)]
    {
        let mut run = AssertUnwindSafe(run);
        bolero::check!().for_each(move |given: &[u8]| _ = (*run)(given, 0));
    }
}

/// `valid` after a few edits, which may insert the `words` of its own syntax.
pub(crate) fn mutated(valid: impl AsRef<[u8]>, words: &[&str], rng: &mut Choices) -> Vec<u8> {
    let mut bytes = valid.as_ref().to_vec();
    for _ in 0..*EDITS.choose(rng).unwrap() {
        let [here, elsewhere] = [8, 64].map(|longest| {
            let start = rng.random_range(0..=bytes.len());
            start..(start + rng.random_range(0..longest)).min(bytes.len())
        });
        let (range, insert) = match rng.random_range(0..13) {
            0 => (here.start..bytes.len(), Vec::new()),
            1 | 2 => (here, Vec::new()),
            3 | 4 => (here, bytes[elsewhere].to_vec()),
            5 | 6 => (here, TOKENS.choose(rng).unwrap().as_bytes().to_vec()),
            7..=9 if let Some(word) = words.choose(rng) => (here, word.as_bytes().to_vec()),
            10 => (here, rng.random::<[u8; 4]>()[..rng.random_range(1..=4)].to_vec()),
            _ => {
                let flipped = bytes.get(here.start).map(|byte| byte ^ 1 << rng.random_range(0..8));
                (here.start..here.start + usize::from(flipped.is_some()), flipped.into_iter().collect())
            }
        };
        bytes.splice(range, insert);
    }
    bytes
}

pub(crate) fn mutated_text(valid: &str, words: &[&str], rng: &mut Choices) -> String {
    String::from_utf8_lossy(&mutated(valid, words, rng)).into_owned()
}
