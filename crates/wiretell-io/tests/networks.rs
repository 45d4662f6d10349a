//! Networks and matrices, in every format and as people save them.

#![allow(clippy::unwrap_used)]

use proptest::prelude::*;
use wiretell_io::read::{Topology, read_topology};

/// Links as `ends:ms/km`, or pairs as `names:ms`.
fn read(text: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let ms = |delay: f64| ((delay * 1e9).round() / 1e6).to_string();
    let mut parts: Vec<String> = match read_topology(file.path()).map_err(|error| error.fault.to_string())?.topology {
        Topology::Graph(graph) => {
            let name = |node: usize| graph.nodes[node].label.clone().unwrap_or(graph.nodes[node].id.clone());
            let shown = |link: &wiretell_core::Link| {
                let (delay, km) = (link.delay.map(ms), link.km.map(|km| format!("/{km}")));
                format!(
                    "{}:{}{}",
                    link.unordered().map(name).join("-"),
                    delay.unwrap_or_default(),
                    km.unwrap_or_default()
                )
            };
            graph.links.iter().map(shown).collect()
        }
        Topology::Measured(matrix) => {
            let pairs = wiretell_core::Pairs::each(matrix.names.len());
            pairs
                .map(|(a, b)| format!("{}{}:{}", matrix.names[a], matrix.names[b], ms(matrix.shared.get(a, b))))
                .collect()
        }
    };
    parts.sort();
    Ok(parts.join(" "))
}

const NETWORKS: [&str; 9] = [
    r#"{"nodes": [{"id": 1, "name": "Köln"}, {"id": 0, "name": "Bonn"}, {"id": 2, "name": "Ulm"}],
        "edges": [{"source": 0, "target": 1, "delay": 1.5, "load": {"a": 1}}, {"source": 2, "target": 1, "dist": 40}]}"#,
    r#"{"nodes": [{"name": "Bonn"}, {"name": "Köln"}, {"name": "Ulm"}],
        "links": [{"source": 0, "target": 1, "rtt_ms": 3}, {"source": 1, "target": 2, "length": "40km", "delay": null}]}"#,
    "Creator \"x\" # made by hand\ngraph [ node [ id 0 label \"Bonn\" graphics [ label \"no\" ] ] node [id 1 label \"K&#246;ln\"]
        edge [ source 0 target 1 delay \"1500us\" ] edge [ source 1 target 2 dist 4e1 ] node [ id 2 label \"Ulm\" ] ]",
    r#"<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="n" for="node" attr.name="label"/><key id="d" for="edge" attr.name="Latency"/><key id="k" for="edge" attr.name="dist"/>
        <graph edgedefault="undirected"><node id="Bonn"/><node id="K"><data key="n">Köln</data></node><node id="Ulm"/>
        <edge source="Bonn" target="K"><data key="d">1.5</data></edge><edge source="K" target="Ulm"><data key="k">40</data></edge></graph></graphml>"#,
    "source,target,delay,dist\nBonn,Köln,1.5,\nKöln,Ulm,,40\n",
    "\u{feff}Our links;;;\r\n\r\nFrom;To;Delay (µs);Distance [m]\r\nBonn;Köln;1500,0;n/a\r\n;;;\r\nKÖLN;Ulm;;40000\r\n",
    "# a comment\nsrc dst latency_s km\nBonn Köln 0.0015 -\nUlm Ko\u{308}ln - 40\n",
    "Bonn\tKöln\t1.5 ms\nKöln\tUlm\t40km\n",
    "u,v,weight,delay_ms,length\nBonn,Köln,7,1.5\nUlm,Köln,7,,40\n",
];

const MATRICES: [&str; 6] = [
    ",a,b,c,d\na,9,3,1,1\nb,3,9,1,1\nc,1,1,9,4\nd,1,1,4,9\n",
    "Run 7\nshared (us);d;c;B2;a\nB2;1000;1000;;3000\nc;4000,0;;;1000\nd;;;;1000\na\n",
    "a,b,c,d\n0,2,1,1\n4,0,1,1\n1,1,0,4\n1,1,4,0\n",
    "\"a\"\t\"b\"\t\"c\"\t\"d\"\na\t0\t3\t1\t1\nb\t3\t0\t1\t1\nc\t1\t1\t0\t4\nd\t1\t1\t4\t0\n",
    "a,b,shared_ms\na,b,2\nb,a,4\na,c,1\na,d,1\nb,c,1\nb,d,1\nc,d,4\n",
    "x\ty\tShared delay [s]\nd\tc\t4ms\na\tb\t0.003\na\tc\t0.001\na\td\t0.001\nb\tc\t0.001\nb\td\t0.001\n",
];

#[test]
fn every_format_and_spelling_gives_the_same_network() {
    for text in NETWORKS {
        assert_eq!(read(text).as_deref(), Ok("Bonn-Köln:1.5 Köln-Ulm:/40"), "{text}");
    }
    let sndlib = "?SNDlib native format\r\nNODES (\r\n A ( 1.0 2.0 )\r\n B\r\n)\r\n# (\r\nLINKS (\r\n L1 ( B A ) 0 ( 1 2 )\r\n)\r\nDEMANDS (\r\n D ( A C ) 1\r\n)";
    assert_eq!([read(sndlib).unwrap(), read("a b\nb b\nb a\n").unwrap()], ["A-B:", "a-b: a-b: b-b:"]);
}

#[test]
fn every_layout_gives_the_same_matrix() {
    for text in MATRICES {
        let expected =
            if text.contains("B2") { "B2a:3 B2c:1 B2d:1 ac:1 ad:1 cd:4" } else { "ab:3 ac:1 ad:1 bc:1 bd:1 cd:4" };
        assert_eq!(read(text).unwrap(), expected, "{text}");
    }
    assert_eq!(read("0 3 1 1\n3 0 1 1\n1 1 0 4\n1 1 4 0\n").unwrap(), "12:3 13:1 14:1 23:1 24:1 34:4");
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    let deep = format!("<graphml>{}", "<graph>".repeat(100_000));
    let cases = [
        ("0,1,5\n1,2,7\n", "line 1: more than two columns need a header"),
        ("source,target,delay\na,b,1\n\nb,c,-2\n", "line 4: delay -2 is negative"),
        ("source,target,delay\na,b,soon\n", "line 2: delay \"soon\" is not a number"),
        ("source,target,delay\na,b,1,5\n", "line 2: the row has more cells than the header"),
        ("source,target\na,\n", "line 2: a link has no target"),
        ("graph [\n node [ id 0 ]\n node [ id 0 ] ]", "line 3: two nodes have the id \"0\""),
        ("graph [ node [ id 0 ] edge [ source 0 target 7 ] ]", "a link ends at \"7\", which is no node's id"),
        ("graph [ node [ id 0 ]\n edge [ source 0", "line 2: the file ends before"),
        ("{\"nodes\": []}", "not node-link JSON: missing field `edges`"),
        ("?SNDlib\nNODES (\n a\n b\n)\nLINKS (\n l ( a b )\n", "the file ends within its LINKS"),
        (&deep, "elements are nested more than 200 deep"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", "a square of 0 and 1 looks like an adjacency matrix"),
        ("a,b,shared\nx,y,1\nx,z,1\n", "no shared delay for \"y\" and \"z\""),
    ];
    for (text, start) in cases {
        assert!(read(text).is_err_and(|error| error.starts_with(start)), "{text:.80}: {:?}", read(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1500) })]

    #[test]
    fn a_damaged_file_gives_a_network_or_a_message(nth in 0..15usize, at in 0..500usize, cut in 0..6usize, new in "[\\[\\]\"<>,;\n0é (){}-]{0,3}") {
        let mut text: Vec<char> = NETWORKS.iter().chain(&MATRICES).nth(nth).unwrap().chars().collect();
        let at = at % text.len();
        text.splice(at..text.len().min(at + cut), new.chars());
        prop_assert!(!read(&String::from_iter(text)).unwrap_or_else(|message| message).is_empty());
    }
}
