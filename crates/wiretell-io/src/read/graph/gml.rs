//! GML, as networkx, TopoHub and the Topology Zoo write it.

use wiretell_core::Graph;

use super::build::{Attributes, Builder};
use crate::Fault;
use crate::text::lines;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token<'a> {
    Open,
    Close,
    Word(&'a str),
    Quoted(&'a str),
}

/// The text that is still to be read.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mut rest = self.0.trim_start();
        while rest.starts_with('#') {
            rest = rest[rest.find(['\n', '\r']).unwrap_or(rest.len())..].trim_start();
        }
        let (token, after) = match rest.as_bytes().first()? {
            b'[' => (Token::Open, &rest[1..]),
            b']' => (Token::Close, &rest[1..]),
            b'"' => rest[1..].split_once('"').map(|(text, after)| (Token::Quoted(text), after))?,
            _ => {
                let end = rest.find(|c: char| c.is_whitespace() || "[]\"".contains(c)).unwrap_or(rest.len());
                (Token::Word(&rest[..end]), &rest[end..])
            }
        };
        self.0 = after;
        Some(token)
    }
}

/// The tokens after `graph [`, which a few lines such as the creator's name may precede.
fn opened(text: &str) -> Option<Tokens<'_>> {
    let (mut tokens, mut before) = (Tokens(text), Token::Close);
    for _ in 0..64 {
        match (before, tokens.next()?) {
            (Token::Word(key), Token::Open) if key.eq_ignore_ascii_case("graph") => return Some(tokens),
            (_, token) => before = token,
        }
    }
    None
}

pub(super) fn is_gml(text: &str) -> bool {
    opened(&text[..text.floor_char_boundary(1 << 16)]).is_some()
}

fn read_graph(tokens: &mut Tokens, builder: &mut Builder) -> Result<(), String> {
    const CUT_SHORT: &str = "the file ends before its last `]` or closing quote";
    // Lists below a node's or a link's own are passed over, however deep.
    let (mut depth, mut record, mut attributes) = (0usize, "", Attributes::new());
    loop {
        let key = match (tokens.next().ok_or(CUT_SHORT)?, depth) {
            (Token::Close, 0) => return Ok(()),
            (Token::Close, _) => {
                depth -= 1;
                if depth == 0 && record.eq_ignore_ascii_case("node") {
                    builder.node(None, &attributes)?;
                } else if depth == 0 && record.eq_ignore_ascii_case("edge") {
                    builder.link([None; 2], &attributes)?;
                }
                continue;
            }
            (Token::Word(key), _) => key,
            _ => return Err("a value has no key before it".into()),
        };
        match (tokens.next().ok_or(CUT_SHORT)?, depth) {
            (Token::Open, 0) => (depth, record, attributes) = (1, key, Attributes::new()),
            (Token::Open, _) => depth += 1,
            (Token::Close, _) => return Err(format!("{key:.40?} has no value")),
            (Token::Word(value), 0) if key.eq_ignore_ascii_case("directed") => builder.is_directed = value == "1",
            (Token::Word(value) | Token::Quoted(value), 1) => {
                attributes.push((key.to_owned(), html_escape::decode_html_entities(value).into_owned()));
            }
            _ => {}
        }
    }
}

pub(super) fn read(text: &str) -> Result<Graph, Fault> {
    let (mut tokens, mut builder) = (opened(text).ok_or(Fault::content("no `graph [` found"))?, Builder::default());
    read_graph(&mut tokens, &mut builder)
        .map_err(|reason| Fault::Line { line: lines(&text[..text.len() - tokens.0.len()]).count(), reason })?;
    builder.finish()
}
