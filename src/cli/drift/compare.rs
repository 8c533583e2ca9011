//! `splitkey drift compare`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::contract::parse_json;
use crate::drift::document::MAX_BYTES;
use crate::drift::offline::Case;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// One JSON object a line, each with `type`, `declared` and `live`; - is standard input
    file: PathBuf,
}

/// A bad line is reported and spoils no other.
pub(super) fn run(Args { file }: &Args) -> anyhow::Result<ExitCode> {
    let mut input: Box<dyn BufRead> = if file.as_os_str() == "-" {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(file).with_context(|| format!("cannot open {}", file.display()))?))
    };
    let mut code = ExitCode::SUCCESS;
    for number in 1_u64.. {
        let mut line = String::new();
        let read = input.by_ref().take(MAX_BYTES as u64 + 1).read_line(&mut line);
        if read.with_context(|| format!("cannot read line {number} as UTF-8 text"))? == 0 {
            break;
        }
        ensure!(line.len() <= MAX_BYTES, "line {number} is longer than {} MiB", MAX_BYTES >> 20);
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            line => match parse_json(line.as_bytes()).and_then(serde_json::from_value::<Case>) {
                Ok(case) => writeln!(io::stdout(), "{}", crate::text::escape_json(&case.answer().to_string()))?,
                Err(error) => {
                    let error = crate::api::printable(&error.to_string().replace(" at line 1 ", " at "));
                    eprintln!("error: line {number}: {error}; each line is one object with type, declared and live");
                    code = ExitCode::FAILURE;
                }
            },
        }
    }
    Ok(code)
}
