//! Which columns of a trace reach a model.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use rand::Rng as _;
use serde::{Deserialize, Serialize};

use crate::{Conversation, Payload, Rng};

/// What an attacker is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    /// Sizes, times and directions.
    #[default]
    Sizes,
    /// Host names in TLS, QUIC, DNS and HTTP.
    Names,
    /// The rest of the handshake.
    Handshake,
    /// The encrypted bytes alone.
    Ciphertext,
    /// All that follows the TCP or UDP header.
    Payload,
    /// Both ends' addresses and ports.
    Addresses,
    /// Sizes and times, names, the handshake, payload, and the server's address and port. The client's are left out:
    /// they tell one lab session from another, and say nothing of the application.
    All,
}

impl View {
    /// Every view, in the order of reports.
    pub const EVERY: [Self; 7] =
        [Self::Sizes, Self::Names, Self::Handshake, Self::Ciphertext, Self::Payload, Self::Addresses, Self::All];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["sizes", "names", "handshake", "ciphertext", "payload", "addresses", "all"][self as usize]
    }

    /// Whether it shows sizes and times.
    pub fn has_sizes(self) -> bool {
        matches!(self, Self::Sizes | Self::All)
    }

    /// Whether it shows ciphertext.
    pub fn has_ciphertext(self) -> bool {
        matches!(self, Self::Ciphertext | Self::Payload | Self::All)
    }
}

/// What a view shows of a flow beside sizes and times. What it hides is empty.
#[derive(Debug, Clone, Default)]
pub struct Shown<'a> {
    /// The server, and then perhaps the client.
    pub ends: Vec<SocketAddr>,
    /// Host names.
    pub names: &'a [String],
    /// Handshake messages.
    pub handshake: &'a [Vec<u8>],
    /// The bytes of each of the first packets that has any in this view.
    pub payloads: Vec<Cow<'a, [u8]>>,
}

impl<'a> Shown<'a> {
    /// What every view shows of a trace that is no flow.
    pub const NOTHING: &'static Shown<'static> =
        &Shown { ends: Vec::new(), names: &[], handshake: &[], payloads: Vec::new() };

    /// `payloads` are the flow's own, or what a defense made of them.
    pub(crate) fn new(flow: &'a Conversation, payloads: &'a [Payload], view: View) -> Self {
        let ([client, server], has) = (flow.ends, |part: View| view == part || view == View::All);
        let in_view = |payload: &'a Payload| match view {
            View::Ciphertext => {
                payload.ciphertext.iter().flat_map(|part| &payload.bytes[part.clone()]).copied().collect()
            }
            _ => Cow::from(&payload.bytes),
        };
        let payloads = if view.has_ciphertext() { payloads } else { &[] };
        Self {
            ends: [(server, has(View::Addresses)), (client, view == View::Addresses)]
                .into_iter()
                .filter_map(|(end, is_shown)| is_shown.then_some(end))
                .collect(),
            names: if has(View::Names) { &flow.names } else { &[] },
            handshake: if has(View::Handshake) { &flow.handshake } else { &[] },
            payloads: payloads.iter().map(in_view).filter(|bytes| !bytes.is_empty()).collect(),
        }
    }

    /// All of it as strings of bytes, for attacks that read bytes: the ends as one, the names as one, and then each
    /// packet's payload or, where those are hidden, each handshake message.
    pub fn strings(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let end = |end: &SocketAddr| match end.ip() {
            IpAddr::V4(ip) => [&ip.octets()[..], &end.port().to_be_bytes()].concat(),
            IpAddr::V6(ip) => [&ip.octets()[..], &end.port().to_be_bytes()].concat(),
        };
        let joined = [self.ends.iter().flat_map(end).collect(), self.names.join(" ").into_bytes()];
        let handshake = self.handshake.iter().filter(|_| self.payloads.is_empty()).map(Cow::from);
        let joined = joined.into_iter().filter(|bytes| !bytes.is_empty()).map(Cow::from);
        joined.chain(handshake).chain(self.payloads.iter().map(|bytes| Cow::from(&**bytes)))
    }
}

/// Replaces ciphertext by random bytes of the same length.
pub(crate) fn scramble(payloads: &mut [Payload], rng: &mut Rng) {
    for Payload { bytes, ciphertext, .. } in payloads {
        ciphertext.iter().for_each(|part| rng.fill_bytes(&mut bytes[part.clone()]));
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::{Content, Seed, Trace};

    /// An acknowledgement, then `abcdEFGH` out and `xyZ` in. Capitals are ciphertext, and a byte after `Z` was cut off.
    pub fn flow() -> (Trace, Conversation) {
        let payload = |packet, length, bytes: &[u8], part| Payload {
            packet,
            length,
            bytes: bytes.into(),
            ciphertext: vec![part],
        };
        let flow = Conversation {
            ends: ["10.0.0.1:258", "1.2.3.4:443"].map(|end| end.parse().unwrap()),
            link_type: 1,
            content: Content::Encrypted,
            is_background: false,
            names: vec!["a.test".into(), "b.test".into()],
            handshake: vec![b"hello".into()],
            payloads: vec![payload(1, 8, b"abcdEFGH", 4..8), payload(2, 4, b"xyZ", 2..3)],
        };
        (Trace::from_words("0:+40 1:+48 2:-44"), flow)
    }

    #[test]
    fn each_view_shows_its_own_bytes_alone() {
        let (_, flow) = flow();
        let (server, names) = (&[1, 2, 3, 4, 1, 187][..], &b"a.test b.test"[..]);
        let expected: [&[&[u8]]; 7] = [
            &[],
            &[names],
            &[b"hello"],
            &[b"EFGH", b"Z"],
            &[b"abcdEFGH", b"xyZ"],
            &[&[1, 2, 3, 4, 1, 187, 10, 0, 0, 1, 1, 2]],
            &[server, names, b"abcdEFGH", b"xyZ"],
        ];
        for (view, expected) in View::EVERY.into_iter().zip(expected) {
            assert_eq!(Shown::new(&flow, &flow.payloads, view).strings().collect::<Vec<_>>(), expected, "{view:?}");
        }
    }

    #[test]
    fn scrambling_changes_ciphertext_alone() {
        let mut payloads = flow().1.payloads;
        scramble(&mut payloads, &mut Seed(0).rng());
        assert!(payloads[0].bytes.starts_with(b"abcd") && payloads[0].bytes[4..] != *b"EFGH");
        assert_eq!(payloads[0].bytes.len(), 8);
    }
}
