//! The names that a DNS, multicast DNS or LLMNR message is about.

use super::Findings;
use super::cursor::Cursor;

/// A name may point back to the end of an earlier one. This also ends a loop of such pointers.
const MAX_LABELS: usize = 128;

fn name<'a>(message: &'a [u8], cursor: &mut Cursor<'a>) -> Option<Vec<u8>> {
    let (mut name, mut at, mut has_jumped) = (Vec::new(), *cursor, false);
    for _ in 0..MAX_LABELS {
        let length = at.number(1)?;
        let target = if length >= 0xc0 { Some((length & 0x3f) << 8 | at.number(1)?) } else { None };
        if !has_jumped {
            *cursor = at;
        }
        match (length, target) {
            (0, _) => return Some(name),
            (_, Some(target)) => (at, has_jumped) = (Cursor(message.get(target..)?), true),
            (..64, _) => name.extend([at.take(length)?, b"."].concat()),
            _ => break,
        }
    }
    None
}

/// Takes the names asked about or, in an announcement, the first name told of.
pub(super) fn dissect(message: &[u8], findings: &mut Findings) -> Option<()> {
    let mut cursor = Cursor(message);
    let [_, _, questions, answers, _, _] = [(); 6].map(|()| cursor.number(2));
    for _ in 0..questions?.max(answers?.min(1)).min(super::MAX_NAMES) {
        findings.name(&name(message, &mut cursor)?);
        cursor.take(4)?;
    }
    Some(())
}
