//! Trace files, their labels, and what we write.

mod support;

use support::Files;
use wiretell_core::{Recording, Side, SizeUnit, Trace};
use wiretell_io::Fault;
use wiretell_io::read::{Labels, Loaded, site_recordings};
use wiretell_io::write::{Kind, LabelledRows, Stored, write_file, write_table, write_traces_npz};

const CELLS: &str = "0\t1\n0.5\t-1\n";

fn load(files: &Files) -> Loaded {
    site_recordings(&files.sources(), None, &[], &|| ())
}

fn read(text: impl AsRef<[u8]>) -> Result<Trace, String> {
    let mut loaded = load(&Files::of([("0-0", text)]));
    loaded.recordings.pop().map(|recording| recording.trace).ok_or_else(|| loaded.intake.problems[0].problem.clone())
}

#[test]
fn every_layout_and_spelling_gives_the_same_trace() {
    let texts = [
        "0.0\t100\n2.5e-1\t-1500\n",
        "7 100\r\n\r\n7.25   -1500",
        "0\t+100\r0.25\t-1500.0\r",
        "\u{feff}Visit to the site\n# seconds and bytes\n0,0;100\n0,25;-1500\n;\n",
        "0.25,-1500\n0,100\n",
        "0;100\n0,25;-1\u{a0}500\n",
        "0,s,100\n250000000,r,1500\n",
        "time,size\n0,100\n0.25,-1500\n",
        "Time and size\n\nLENGTH;Direction;Time (ms)\n100;Out;0\n\n1500;IN;250,0\n",
        "\"dir\",\"time_ns\",\"size\"\n1,0,100\n-1,250000000,1500\n",
    ];
    let utf16: Vec<u8> = "\u{feff}0\t100\r\n0.25\t-1500\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_eq!(read(bytes), Ok(Trace::from_words("0:+100 0.25:-1500")), "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn cells_get_their_size_and_dummy_marks_are_kept_apart_from_the_packets() {
    let cells = Trace { unit: SizeUnit::Cells, ..Trace::from_words("0:+512 1:-512") };
    assert_eq!(read("time,direction\n0,out\n1,in\n").as_ref(), Ok(&cells));
    for text in ["0\t1\n1\t-888\n", "0,sn\n1000000000,rp\n"] {
        assert_eq!(read(text), Ok(Trace { dummies: vec![false, true], ..cells.clone() }), "{text}");
    }
}

#[test]
fn a_unix_time_becomes_the_start_and_leaves_the_packets() {
    let trace = read("1600000000\t1\n1600000002\t-1\n").unwrap();
    assert_eq!((trace.start.unwrap().0, trace.duration()), (1_600_000_000_000_000_000, 2.0));
}

#[test]
fn bad_and_ambiguous_traces_name_their_line() {
    let faults = [
        ("0\t1\nnan\t1\n", "line 2: time \"nan\" is not a number"),
        ("0\t1\n\n1\t1.500\n", "line 3: size \"1.500\" is ambiguous"),
        ("0,100,1\n", "line 1: more than two columns need a header"),
        ("time,size,direction\n0,100,sideways\n", "line 2: direction is \"sideways\""),
        ("0\t1\n170000000000\t1\n", "a time of 170000000000 cannot be seconds"),
        ("n/a\t557\n1\t1\n", "line 1: time \"n/a\" is not a number"),
        ("time,size,way\n0,100,up\n1,100,down\n", "no size is negative and no column is named `direction`"),
        ("Dear reader\n", "no packets found"),
    ];
    for (text, fault) in faults {
        assert!(read(text).unwrap_err().starts_with(fault), "{:?}", read(text));
    }
}

fn labels_of(names: &[&'static str]) -> Vec<String> {
    load(&Files::of(names.iter().map(|&name| (name, CELLS))))
        .recordings
        .into_iter()
        .map(|r| r.label.unwrap_or("?".into()))
        .collect()
}

#[test]
fn labels_come_from_names_and_folders() {
    assert_eq!(
        labels_of(&["10-0.cell", "2_1.txt", "7", "a.org-3.csv", "other"]),
        ["2", "unmonitored", "10", "a.org", "?"]
    );
    assert_eq!(labels_of(&["a/1", "b/0-1", "Unmonitored/x"]), ["unmonitored", "a", "b"]);
    assert_eq!(labels_of(&["monitored/0-1", "monitored/1-1", "unmonitored/5"]), ["0", "1", "unmonitored"]);
    assert_eq!(labels_of(&["test/a/1", "train/a/1", "train/b/1"]), ["a", "a", "b"]);
}

#[test]
fn visits_to_one_bigenough_page_are_one_group() {
    let names = ["0/0000-0000-0000.log", "0/0000-0000-0001.log", "0/0000-0001-0000.log", "1/0001-0000-0000.log"];
    let groups: Vec<_> = load(&Files::of(names.map(|name| (name, "0,s\n9,r\n"))))
        .recordings
        .into_iter()
        .filter_map(|r| r.group)
        .collect();
    assert_eq!(groups, ["0/0000-0000", "0/0000-0000", "0/0000-0001", "1/0001-0000"]);
}

#[test]
fn a_label_table_matches_paths_names_patterns_and_folders() {
    let table =
        "Labels\nFile;Class;Group;Split\nx\\1.txt;Bank;Monday;Train\n2;bank ;monday;TEST\ny/*.txt;news;;\nz;shop;;\n";
    let labels = Labels::read(&Files::of([("labels.csv", table)]).path("labels.csv")).unwrap();
    let files = Files::of(["x/1.txt", "x/2.txt", "x/3.txt", "y/1.txt", "z/1.txt"].map(|name| (name, CELLS)));
    let found = site_recordings(&files.sources(), Some(&labels), &[], &|| ()).recordings;
    assert_eq!(
        found.iter().map(|r| r.label.as_deref().unwrap_or("?")).collect::<Vec<_>>(),
        ["Bank", "Bank", "?", "news", "shop"]
    );
    assert_eq!((found[0].side, found[1].side, &found[0].group), (Some(Side::Train), Some(Side::Test), &found[1].group));
}

#[test]
fn a_label_table_finds_a_file_whose_accent_is_written_the_other_way() {
    let table = "path,label\ncaf\u{e9}.txt,a\nthe\u{301}.txt,b\n";
    let labels = Labels::read(&Files::of([("labels.csv", table)]).path("labels.csv")).unwrap();
    let files = Files::of(["cafe\u{301}.txt", "th\u{e9}.txt"].map(|name| (name, CELLS)));
    let found = site_recordings(&files.sources(), Some(&labels), &[], &|| ()).recordings;
    assert_eq!(found.iter().map(|r| r.label.as_deref()).collect::<Vec<_>>(), [Some("a"), Some("b")]);
}

#[test]
fn a_long_table_keeps_its_traces_its_quoted_lines_and_its_line_numbers() {
    let rows: String = (0..60_000).map(|row| format!("\"trace\n\n\n{}\",{row},{}\n", row % 3, row + 2)).collect();
    let found = load(&Files::of([("all.csv", format!("trace,time,size\n{rows}"))])).recordings;
    assert_eq!(found.len(), 3);
    for (first, recording) in (2..).zip(&found) {
        assert!(recording.trace.packets.iter().map(|packet| packet.size).eq((first..60_002).step_by(3)));
    }
    assert!(read(format!("trace,time,size\n{rows}x,soon,1\n")).unwrap_err().starts_with("line 240002:"));
}

#[test]
fn a_row_of_sums_below_a_table_is_no_trace() {
    for (last, traces) in [(",,1,50", 1), ("Total:,,1,50", 1), ("t2,bank,1,50", 2)] {
        let table = format!("trace,label,time,size\nt1,bank,0,100\nt1,bank,1,-50\n{last}\n");
        assert_eq!(load(&Files::of([("all.csv", table)])).recordings.len(), traces, "{last}");
    }
}

#[test]
fn a_label_table_that_contradicts_itself_or_is_not_utf8_is_refused() {
    let fault = |table: &[u8]| Labels::read(&Files::of([("t", table)]).path("t")).unwrap_err().fault.to_string();
    assert_eq!(fault(b"path,label\na,x\na,y\n"), "line 3: a has two different rows; keep one");
    assert_eq!(fault(b"path,label\na,caf\xe9\n"), "line 2: not UTF-8; save the file as UTF-8");
}

#[test]
fn wflib_files_keep_names_labels_sizes_and_a_packet_at_time_zero() {
    let (files, traces) = (Files::of([("README", "")]), ["0:+100 0.5:-1500", "0:-7"].map(Trace::from_words));
    let rows = LabelledRows { names: vec!["first".into(), "second".into()], labels: vec!["unmonitored", "zebra"] };
    write_traces_npz(&files.path("a.npz"), &rows, (4, SizeUnit::Bytes), |row| traces[row].packets.clone()).unwrap();
    let rounded = |recording: &Recording| {
        let packets = recording
            .trace
            .packets
            .iter()
            .map(|packet| format!(" {:.6}:{}", packet.time, packet.signed_size(SizeUnit::Bytes)));
        format!("{} {}{}", recording.name, recording.label.as_deref().unwrap(), packets.collect::<String>())
    };
    let found: Vec<String> = load(&files).recordings.iter().map(rounded).collect();
    assert_eq!(found, ["a.npz#first unmonitored 0.000000:100 0.500000:-1500", "a.npz#second zebra 0.000000:-7"]);
}

#[test]
fn csv_keeps_its_parts_in_order_and_text_as_text() {
    let (files, texts) = (Files::of([("README", "")]), ["=1+1", "a,\"b\"", "plain"]);
    let columns = [("text", Kind::Text), ("real", Kind::Real)];
    write_table(
        &files.path("t.csv"),
        &columns,
        3,
        |part, out| _ = out.text(texts[part]).real([-0.5, f64::NAN, 3.0][part]),
        |_| Ok(()),
    )
    .unwrap();
    assert_eq!(
        std::fs::read_to_string(files.path("t.csv")).unwrap(),
        "text,real\n'=1+1,-0.5\n\"a,\"\"b\"\"\",\nplain,3\n"
    );
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_no_other() {
    let files = Files::of([("out", "earlier")]);
    assert!(write_file::<()>(&files.path("out"), |_| Err(Fault::Content("full".into()))).is_err());
    assert_eq!(
        (std::fs::read(files.path("out")).unwrap(), files.0.path().read_dir().unwrap().count()),
        (b"earlier".to_vec(), 1)
    );
}

#[test]
fn a_damaged_foreign_or_later_model_gets_a_message() {
    let files = Files::of([("foreign", "hello")]);
    Stored::Model.write(&files.path("model"), &[7; 100]).unwrap();
    let whole = std::fs::read(files.path("model")).unwrap();
    let fault = |place: usize| {
        let mut bytes = whole.clone();
        bytes[place] ^= 2;
        Stored::Model.read(&Files::of([("m", bytes)]).path("m")).unwrap_err().fault.to_string()
    };
    assert_eq!(Stored::Model.read(&files.path("model")).unwrap(), [7; 100]);
    assert!(
        fault(0).starts_with("not a wiretell model")
            && fault(15).contains("format 3")
            && fault(whole.len() - 1).contains("damaged")
    );
}
