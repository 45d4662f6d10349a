//! A frame's link layer and outermost IP packet. Tunnels and the headers quoted in ICMP errors are payload.
//!
//! Captures are often cut within the transport header, so each field is taken if it is there.

use std::hash::BuildHasher;

use etherparse::{Ipv4HeaderSlice, Ipv6FragmentHeaderSlice, Ipv6HeaderSlice};

use super::address::bits;
use super::container::Frame;
use super::copies::Sighting;
use super::{Cargo, Datagram, Fragment, Mac, TCP, UDP};

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;

/// Why a frame gives no packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Skip {
    LinkType,
    NotIp,
    Encrypted,
    Malformed,
    NoTime,
}

impl Skip {
    pub const ALL: [Self; 5] = [Self::LinkType, Self::NotIp, Self::Encrypted, Self::Malformed, Self::NoTime];

    pub fn text(self) -> &'static str {
        match self {
            Self::LinkType => "unsupported link type",
            Self::NotIp => "not IP",
            Self::Encrypted => "encrypted Wi-Fi",
            Self::Malformed => "header malformed or cut off",
            Self::NoTime => "no timestamp",
        }
    }
}

#[inline]
fn bytes_at<const N: usize>(data: &[u8], at: usize) -> Result<[u8; N], Skip> {
    data.get(at..).and_then(|rest| rest.first_chunk().copied()).ok_or(Skip::Malformed)
}

#[inline]
fn word_at(data: &[u8], at: usize) -> Result<u16, Skip> {
    bytes_at(data, at).map(u16::from_be_bytes)
}

/// What a link header says.
#[derive(Default)]
struct Link {
    /// The Ethernet type of what follows; `None` where that is IP of either version.
    ether_type: Option<u16>,
    length: usize,
    macs: [Option<Mac>; 2],
    /// In a cooked capture: the way that the packet passed the kernel, and the interface if it is given.
    cooked: Option<(u16, Option<u32>)>,
}

#[inline]
fn link(link_type: u16, data: &[u8]) -> Result<Link, Skip> {
    let mac_at = |at| bytes_at(data, at).ok().map(Mac);
    let typed = |at, length| Ok(Link { ether_type: Some(word_at(data, at)?), length, ..Link::default() });
    Ok(match link_type {
        1 => Link { macs: [mac_at(6), mac_at(0)], ..typed(12, 14)? },
        113 => {
            let source = mac_at(6).filter(|_| word_at(data, 4) == Ok(6));
            Link { macs: [source, None], cooked: Some((word_at(data, 0)?, None)), ..typed(14, 16)? }
        }
        276 => {
            let [way, address_length] = bytes_at(data, 10)?;
            let cooked = Some((way.into(), Some(u32::from_be_bytes(bytes_at(data, 4)?))));
            Link { macs: [mac_at(12).filter(|_| address_length == 6), None], cooked, ..typed(0, 20)? }
        }
        12 | 14 | 101 | 228 | 229 => Link::default(),
        // Loopback: an address family whose numbers and byte order vary by system.
        0 | 108 => Link { length: 4, ..Link::default() },
        9 | 50 => {
            let framing = if data.starts_with(&[0xff, 0x03]) { 2 } else { 0 };
            Link { ether_type: Some(ppp_type(data, framing)?), length: framing + 2, ..Link::default() }
        }
        51 => Link { ether_type: Some(0x8864), ..Link::default() },
        105 => wifi(data, 0, false)?,
        127 => wifi(data, u16::from_le_bytes(bytes_at(data, 2)?).into(), true)?,
        _ => return Err(Skip::LinkType),
    })
}

fn ppp_type(data: &[u8], at: usize) -> Result<u16, Skip> {
    match word_at(data, at)? {
        0x0021 => Ok(IPV4),
        0x0057 => Ok(IPV6),
        _ => Err(Skip::NotIp),
    }
}

/// An 802.11 data frame in the clear, starting at `at`.
fn wifi(data: &[u8], at: usize, may_be_padded: bool) -> Result<Link, Skip> {
    let [kind, flags] = bytes_at(data, at)?;
    if kind & 0x4c != 0x08 {
        return Err(Skip::NotIp);
    } else if flags & 0x40 != 0 {
        return Err(Skip::Encrypted);
    }
    let (source, destination, mut length) =
        [(10, 4, 24usize), (10, 16, 24), (16, 4, 24), (24, 16, 30)][usize::from(flags & 3)];
    if kind & 0x80 != 0 {
        length += if flags & 0x80 == 0 { 2 } else { 6 };
    }
    let macs = [source, destination].map(|offset| bytes_at(data, at + offset).ok().map(Mac));
    let starts = [length, if may_be_padded { length.next_multiple_of(4) } else { length }];
    let snap =
        starts.into_iter().find(|start| bytes_at(data, at + start) == Ok([0xaa, 0xaa, 0x03])).ok_or(Skip::NotIp)?;
    Ok(Link { ether_type: Some(word_at(data, at + snap + 6)?), length: at + snap + 8, macs, cooked: None })
}

/// Where the IP header starts, after any tags and labels.
#[inline]
fn ip_start(link: &Link, data: &[u8]) -> Result<usize, Skip> {
    let (Some(mut ether_type), mut at) = (link.ether_type, link.length) else { return Ok(link.length) };
    loop {
        (ether_type, at) = match ether_type {
            IPV4 | IPV6 => return Ok(at),
            0x8100 | 0x88a8 | 0x9100 => (word_at(data, at + 2)?, at + 4),
            0x8864 => (ppp_type(data, at + 6)?, at + 8),
            0x8847 | 0x8848 if bytes_at::<4>(data, at)?[2] & 1 == 0 => (ether_type, at + 4),
            0x8847 | 0x8848 => return Ok(at + 4),
            0..=1500 if bytes_at(data, at) == Ok([0xaa, 0xaa, 0x03, 0, 0, 0]) => (word_at(data, at + 6)?, at + 8),
            _ => return Err(Skip::NotIp),
        };
    }
}

/// What an IP header says.
struct Network {
    addresses: [std::net::IpAddr; 2],
    protocol: u8,
    /// 0 where the sender left it to the network card.
    total_bytes: u32,
    header_bytes: usize,
    fragment: Fragment,
    /// The identification and fragment offset; 0 where there is none.
    identity: u64,
    hops_left: u8,
}

fn fragment(id: u32, offset: u16, more: bool) -> Fragment {
    match (offset, more) {
        (0, false) => Fragment::No,
        (0, true) => Fragment::First(id),
        _ => Fragment::Later(id),
    }
}

#[inline]
fn ipv4(data: &[u8]) -> Result<Network, Skip> {
    let header = Ipv4HeaderSlice::from_slice(data).map_err(|_| Skip::Malformed)?;
    let (id, offset) = (header.identification(), header.fragments_offset().value());
    Ok(Network {
        addresses: [header.source_addr().into(), header.destination_addr().into()],
        protocol: header.protocol().0,
        total_bytes: header.total_len().into(),
        header_bytes: header.slice().len(),
        fragment: fragment(id.into(), offset, header.more_fragments()),
        identity: u64::from(id) << 16 | u64::from(offset),
        hops_left: header.ttl(),
    })
}

fn ipv6(data: &[u8]) -> Result<Network, Skip> {
    const NO_NEXT_HEADER: u8 = 59;
    let header = Ipv6HeaderSlice::from_slice(data).map_err(|_| Skip::Malformed)?;
    let (protocol, payload) = (header.next_header().0, u32::from(header.payload_length()));
    let mut network = Network {
        addresses: [header.source_addr().into(), header.destination_addr().into()],
        protocol,
        total_bytes: if payload == 0 && protocol != NO_NEXT_HEADER { 0 } else { payload + 40 },
        header_bytes: 40,
        fragment: Fragment::No,
        identity: 0,
        hops_left: header.hop_limit(),
    };
    while let (Ok([next, length]), false) =
        (bytes_at(data, network.header_bytes), matches!(network.fragment, Fragment::Later(_)))
    {
        network.header_bytes +=
            match (network.protocol, Ipv6FragmentHeaderSlice::from_slice(&data[network.header_bytes..])) {
                (0 | 43 | 60, _) => 8 * (usize::from(length) + 1),
                (44, Ok(header)) => {
                    let (id, offset) = (header.identification(), header.fragment_offset().value());
                    (network.fragment, network.identity) =
                        (fragment(id, offset, header.more_fragments()), u64::from(id) << 16 | u64::from(offset));
                    8
                }
                _ => break,
            };
        network.protocol = next;
    }
    Ok(network)
}

/// The frame's IP packet, what tells a copy where the capture can hold any, and what the packet carries.
#[inline]
pub(super) fn decode<'a>(frame: &Frame<'a>) -> Result<(Datagram, (Option<Sighting>, Cargo<'a>)), Skip> {
    let link = link(frame.link_type, frame.data)?;
    let start = ip_start(&link, frame.data)?;
    let data = frame.data.get(start..).unwrap_or_default();
    let network = match data.first().ok_or(Skip::Malformed)? >> 4 {
        4 => ipv4(data)?,
        6 => ipv6(data)?,
        _ => return Err(Skip::NotIp),
    };
    let ip_bytes =
        if network.total_bytes == 0 { frame.wire_bytes.saturating_sub(start as u32) } else { network.total_bytes };
    let transport = data[..data.len().min(ip_bytes as usize)].get(network.header_bytes..).unwrap_or_default();
    // The lengths of the header and of its start that no hop changes. Checksums are filled in on the way out.
    let (header_bytes, stable) = match (network.protocol, network.fragment) {
        (_, Fragment::Later(_)) => (0, 0),
        (TCP, _) => (transport.get(12).map_or(20, |byte| usize::from(byte >> 4) * 4), 16),
        (UDP, _) => (8, 6),
        _ => (0, 0),
    };
    let datagram = Datagram {
        time: frame.time.unwrap_or(wiretell_core::Timestamp(0)),
        wire_bytes: frame.wire_bytes,
        ip_bytes,
        payload_bytes: ip_bytes.saturating_sub((network.header_bytes + header_bytes) as u32),
        macs: link.macs,
        addresses: network.addresses,
        ports: [0, 2].map(|at| if stable > 0 { word_at(transport, at).unwrap_or(0) } else { 0 }),
        protocol: network.protocol,
        tcp_flags: if stable == 16 { transport.get(13).copied().unwrap_or(0) } else { 0 },
        fragment: network.fragment,
    };
    let sighting = (link.cooked.is_some() || frame.interface.is_some()).then(|| {
        let (way, inner_interface) = link.cooked.unwrap_or_default();
        let part =
            |from: usize, length: usize| transport.get(from..transport.len().min(from + length)).unwrap_or_default();
        // With neither an identification nor payload to go by, only the checksum tells two datagrams apart.
        let bare = network.identity == 0 && network.protocol == UDP && transport.len() <= header_bytes;
        let content = (part(0, if bare { 8 } else { stable }), part(header_bytes, 32));
        let hasher = foldhash::quality::FixedState::default();
        Sighting {
            packet: hasher.hash_one((
                bits(network.addresses[0]),
                bits(network.addresses[1]),
                network.protocol,
                network.identity,
                ip_bytes,
                content,
            )),
            place: hasher.hash_one((frame.interface, inner_interface, way, network.hops_left)) as u32,
            vague_way: (link.cooked.is_some() && inner_interface.is_none()).then_some(way as u8),
            is_numbered: network.identity != 0,
        }
    });
    let cargo = Cargo {
        link_type: frame.link_type,
        sequence: bytes_at(transport, 4).map_or(0, u32::from_be_bytes),
        // A TCP header that claims to be shorter than any can be would pass for payload.
        payload: transport.get(header_bytes.max(if stable == 16 { 20 } else { 0 })..).unwrap_or_default(),
    };
    Ok((datagram, (sighting, cargo)))
}
