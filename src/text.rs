//! Makes text from outside safe to show: it must not steer a terminal, forge a line, reorder what follows or hide.

#[cfg(feature = "kubernetes")]
use std::fmt::Write;

/// Fits an Event's note, which the API server limits to 1 KiB.
const MAX_MESSAGE_BYTES: usize = 1000;
/// The flags of regions such as Scotland are this, some tag characters and [`CANCEL_TAG`].
const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';
const MAX_FLAG_TAGS: usize = 7;

/// [`one_line`], cut to the length of a condition's message.
pub(crate) fn printable(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
    let mut printable = one_line(kept);
    if kept.len() < text.len() || printable.len() > MAX_MESSAGE_BYTES {
        printable.truncate(printable.floor_char_boundary(MAX_MESSAGE_BYTES));
        printable.push('…');
    }
    printable
}

/// Puts a space for each control character or line break, and U+FFFD for each invisible character.
pub(crate) fn one_line(text: &str) -> String {
    replace_unsafe(text, |line, character| line.push(if is_control(character) { ' ' } else { '\u{fffd}' }))
}

/// Writes each unsafe character but line feeds and tabs as a JSON escape. In a JSON document they occur only in
/// strings, so its value stays the same.
#[cfg(feature = "kubernetes")]
pub(crate) fn escape_json(text: &str) -> String {
    escape(text, |escaped, character| {
        character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(escaped, "\\u{unit:04x}"))
    })
}

/// The same with YAML's escapes, which keep the value only in double-quoted strings.
#[cfg(feature = "kubernetes")]
pub(crate) fn escape_yaml(text: &str) -> String {
    escape(text, |escaped, character| match u32::from(character) {
        code @ ..=0xffff => write!(escaped, "\\u{code:04x}"),
        code => write!(escaped, "\\U{code:08x}"),
    })
}

#[cfg(feature = "kubernetes")]
fn escape(text: &str, write: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    replace_unsafe(text, |escaped, character| match character {
        '\n' | '\t' => escaped.push(character),
        // Writing to a string cannot fail.
        _ => write(escaped, character).unwrap_or_default(),
    })
}

fn replace_unsafe(text: &str, replace: impl Fn(&mut String, char)) -> String {
    let mut safe = String::with_capacity(text.len());
    let (mut previous, mut rest) = (None, text);
    while let Some(character) = rest.chars().next() {
        let (current, after) = rest.split_at(region_flag(rest).unwrap_or(character.len_utf8()));
        if is_control(character) || (is_invisible(character) && !previous.is_some_and(|base| shapes(base, character))) {
            replace(&mut safe, character);
            previous = None;
        } else {
            safe.push_str(current);
            previous = Some(character);
        }
        rest = after;
    }
    safe
}

/// C0, DEL, C1, and the line and paragraph separators.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Unicode's default-ignorable code points, which include the bidirectional controls, and the other format characters
/// and noncharacters that have no glyph.
fn is_invisible(character: char) -> bool {
    matches!(
        u32::from(character),
        0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
            | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0xfffe..=0xffff
            | 0x1_3430..=0x1_343f | 0x1_bca0..=0x1_bca3 | 0x1_d173..=0x1_d17a | 0xe_0000..=0xe_0fff
    )
}

/// Whether an invisible character changes how the one before it is drawn, as emoji, Persian and Indic scripts need.
fn shapes(base: char, character: char) -> bool {
    let is_joiner = |character| matches!(character, '\u{200c}' | '\u{200d}');
    match character {
        _ if is_joiner(character) => !base.is_ascii() && !is_joiner(base),
        // The emoji selector of a keycap.
        '\u{fe0f}' if matches!(base, '0'..='9' | '#' | '*') => true,
        // Variation selectors, and Mongolian's vowel separator.
        '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => {
            !base.is_ascii() && !is_invisible(base)
        }
        _ => false,
    }
}

/// The length in bytes of the region's flag that `text` starts with.
fn region_flag(text: &str) -> Option<usize> {
    let is_tag = |character| matches!(character, '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}');
    let mut following = text.strip_prefix(BLACK_FLAG)?.char_indices().take(MAX_FLAG_TAGS + 1);
    let (tags, end) = following.find(|(_, character)| !is_tag(*character))?;
    (tags > 0 && end == CANCEL_TAG).then(|| BLACK_FLAG.len_utf8() + tags + CANCEL_TAG.len_utf8())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_spaces_and_invisible_characters_show() {
        assert_eq!(printable("a\x1b[2J\nb\u{9b}c\u{2028}d\u{2029}"), "a [2J b c d ");
        assert_eq!(printable("a\u{202e}b\u{2066}c\u{200d}d\u{fe0f}e\u{e0041}"), "a�b�c�d�e�");
    }

    #[test]
    fn a_message_is_bounded_even_if_its_replacements_are_longer() {
        assert_eq!(printable(&"€".repeat(400)), format!("{}…", "€".repeat(333)));
        assert_eq!(printable(&"\u{ad}".repeat(400)), format!("{}…", "�".repeat(333)));
    }

    #[test]
    fn scripts_and_emoji_stay_whole() {
        for text in [
            "שלום مرحبا 温度 한국어 ไทย e\u{301}\u{a0}\u{600}١",
            "می\u{200c}خواهم क्\u{200d}ष 葛\u{e0100} ᠭ\u{180b}",
            "👩🏽\u{200d}🚀 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} 🇩🇪 🏴\u{200d}☠\u{fe0f}",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        ] {
            assert_eq!(printable(text), text);
        }
    }

    #[test]
    fn nothing_hides_behind_an_emoji() {
        assert_eq!(printable("🔥\u{fe0f}\u{fe01}\u{fe02}🔥\u{200d}\u{200c}\u{200d}"), "🔥\u{fe0f}��🔥\u{200d}��");
        assert_eq!(printable(&format!("🏴{}\u{e007f}", "\u{e0061}".repeat(8))), format!("🏴{}", "�".repeat(9)));
    }

    #[cfg(feature = "kubernetes")]
    #[test]
    fn the_table_agrees_with_the_unicode_database() {
        // The format characters that are left out have a glyph, such as Arabic's number sign.
        let class = r"[\p{Default_Ignorable_Code_Point}\p{Cf}\x{fffe}\x{ffff}--\p{gcb=Prepend}]";
        let all: String = ('\0'..='\u{1ffff}').chain('\u{e0000}'..='\u{e1fff}').collect();
        let expected: String = regex::Regex::new(class).unwrap().find_iter(&all).map(|found| found.as_str()).collect();
        assert_eq!(all.replace(|character| !is_invisible(character), ""), expected);
    }
}
