use comfy_table::{CellAlignment, presets};
use serde::Serialize;

/// Text with nothing that steers a terminal, reverses a line or is forbidden in XML, and no whole Maybenot machine.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    wiretell_audit::abridged(text)
        .chars()
        .flat_map(|c| if steers(c) { c.escape_default().collect() } else { vec![c] })
        .collect()
}

/// A table of text, for any medium.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// The columns, from the left, that hold words. The rest hold figures.
    words: usize,
}

impl Table {
    /// A table whose first `words` columns hold words.
    pub fn new(header: &[&str], words: usize) -> Self {
        Self { header: header.iter().map(|name| printable(name)).collect(), rows: Vec::new(), words }
    }

    /// The same table with these rows.
    pub fn with(mut self, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        self.rows.extend(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()));
        self
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// For a terminal. A long SPEC would push the figures off the screen, so it goes in a footnote.
    pub fn text(&self) -> String {
        const LONGEST: usize = 56;
        let (mut table, mut rows, mut notes) = (comfy_table::Table::new(), self.rows.clone(), Vec::<String>::new());
        let specs = rows.iter_mut().filter(|_| ["defense", "design"].contains(&&*self.header[0]));
        for spec in specs.filter_map(|row| row.first_mut()).filter(|spec| spec.chars().count() > LONGEST) {
            let place = notes.iter().position(|note| note == spec).unwrap_or(notes.len());
            notes.extend((place == notes.len()).then(|| spec.clone()));
            *spec = format!("{}… [{}]", spec.chars().take(LONGEST / 2).collect::<String>(), place + 1);
        }
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2)).set_cell_alignment(if index < self.words {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        (1..).zip(notes).fold(table.trim_fmt() + "\n", |text, (number, note)| text + &format!("[{number}] {note}\n"))
    }

    /// For LaTeX with booktabs.
    pub fn latex(&self) -> String {
        let line =
            |cells: &Vec<String>| cells.iter().map(|cell| latex_text(cell)).collect::<Vec<_>>().join(" & ") + " \\\\\n";
        let columns: String = (0..self.header.len()).map(|index| if index < self.words { 'l' } else { 'r' }).collect();
        let body: String = self.rows.iter().map(line).collect();
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n",
            line(&self.header)
        )
    }
}

fn latex_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // After a row's end, a bracket or a star would be read as its argument.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '–' => "--".into(),
        '±' => "$\\pm$".into(),
        _ => c.into(),
    };
    text.chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_spec_goes_in_a_footnote() {
        let (spec, short) = ("x".repeat(60), "x".repeat(28));
        let table = Table::new(&["defense"], 1).with([vec![spec.clone()], vec![spec.clone()]]);
        assert_eq!(table.text(), format!("defense\n{short}… [1]\n{short}… [1]\n[1] {spec}\n"));
    }

    #[test]
    fn labels_stay_text() {
        let table = Table::new(&["class"], 1).with([vec!["[a_b] & 50% \\x\u{1b}".to_owned()]]);
        assert!(table.latex().contains(r"{[}a\_b] \& 50\% \textbackslash{}x\textbackslash{}u\{1b\} \\"));
        assert_eq!(table.text(), "class\n[a_b] & 50% \\x\\u{1b}\n");
    }
}
