//! Regular expressions that are written in the code, and compiled at their first use.

macro_rules! compiled {
    ($source:expr) => {{
        #[allow(clippy::expect_used, reason = "the source is a constant, and tests use each")]
        static REGEX: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| ::regex::Regex::new($source).expect("a valid regular expression"));
        &*REGEX
    }};
}

macro_rules! is_match {
    ($text:expr, $source:expr) => {
        $crate::schema::fixed_regex::compiled!($source).is_match($text)
    };
}

pub(super) use compiled;
pub(super) use is_match;
