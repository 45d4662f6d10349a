//! Tables of packets: tshark's field exports, UNSW's CSV files and our own `extract packets`.

use std::hash::BuildHasher;
use std::net::IpAddr;

use wiretell_core::Timestamp;

use super::copies::Sighting;
use super::decode::Skip;
use super::{Datagram, Fragment, TCP, UDP};
use crate::Fault;
use crate::text::{Cells, Header, Table, exact_nanos, whole};

const ETHERNET_BYTES: u32 = 14;

type Column = Option<usize>;
/// A row's packet, or why it has none.
type Found = Result<(Datagram, Option<Sighting>), Skip>;

struct Columns {
    count: usize,
    seconds: Column,
    nanos: Column,
    /// Source and destination, each with its columns for IPv4 and IPv6 or for TCP and UDP.
    addresses: [[Column; 2]; 2],
    ports: [[Column; 2]; 2],
    macs: [Column; 2],
    protocol: [Column; 2],
    wire_bytes: Column,
    ip_bytes: Column,
    ipv6_payload: Column,
    payload: Column,
    udp_length: Column,
    ip_id: Column,
    cooked_way: Column,
}

impl Columns {
    fn find(header: &Header) -> Option<Self> {
        let each = |names: [&[&str]; 2]| names.map(|names| header.find(names));
        let columns = Self {
            count: header.len(),
            seconds: header.find(&["frametimeepoch", "frametimerelative", "time", "timestamp"]),
            nanos: header.find(&["timens"]),
            addresses: [each([&["ipsrc", "srcip"], &["ipv6src"]]), each([&["ipdst", "dstip"], &["ipv6dst"]])],
            ports: [
                each([&["tcpsrcport", "portsrc", "srcport"], &["udpsrcport"]]),
                each([&["tcpdstport", "portdst", "dstport"], &["udpdstport"]]),
            ],
            macs: each([&["ethsrc", "sllsrceth", "srcmac"], &["ethdst", "dstmac"]]),
            protocol: each([&["ipproto", "protocol"], &["ipv6nxt"]]),
            wire_bytes: header.find(&["framelen", "size", "wirebytes", "length"]),
            ip_bytes: header.find(&["iplen", "ipbytes"]),
            ipv6_payload: header.find(&["ipv6plen"]),
            payload: header.find(&["tcplen", "payloadbytes"]),
            udp_length: header.find(&["udplength"]),
            ip_id: header.find(&["ipid"]),
            cooked_way: header.find(&["sllpkttype"]),
        };
        let has_ends = columns.addresses.iter().all(|end| end.iter().any(Option::is_some));
        (has_ends && columns.seconds.or(columns.nanos).is_some()).then_some(columns)
    }

    fn time(&self, row: &Cells) -> Result<Option<Timestamp>, String> {
        let text = row.get(self.nanos.or(self.seconds));
        let nanos = if self.nanos.is_some() { text.parse().ok() } else { exact_nanos(text) };
        if nanos.is_none() && !text.is_empty() {
            return Err(format!("time {text:?} is not a number of seconds; export frame.time_epoch"));
        }
        Ok(nanos.map(Timestamp))
    }

    fn datagram(&self, row: &Cells, time: Timestamp) -> Result<(u32, Option<Datagram>), String> {
        // tshark lists every occurrence of a field, and the outermost header's comes first.
        let first = |column: Column| {
            let cell = row.get(column);
            cell.bytes().position(|byte| byte == b',').map_or(cell, |end| &cell[..end])
        };
        let either = |columns: [Column; 2]| columns.into_iter().map(first).find(|text| !text.is_empty());
        let size =
            |text: &str| Ok::<_, String>(if text.is_empty() { None } else { Some(whole(text)?.unsigned_abs() as u32) });
        let wire_bytes = size(row.get(self.wire_bytes))?;
        let [Some(source), Some(destination)] = self.addresses.map(either) else {
            return Ok((wire_bytes.unwrap_or(0), None));
        };
        let address = |text: &str| text.parse::<IpAddr>().map_err(|_| format!("{text:?} is not an IP address"));
        let addresses = [address(source)?, address(destination)?];
        let (payload, udp_length) = (size(first(self.payload))?, size(first(self.udp_length))?);
        let protocol = match either(self.protocol) {
            Some(text) if text.eq_ignore_ascii_case("tcp") => TCP,
            Some(text) if text.eq_ignore_ascii_case("udp") => UDP,
            Some(text) => whole(text)
                .ok()
                .and_then(|number| number.try_into().ok())
                .ok_or_else(|| format!("{text:?} is not an IP protocol number"))?,
            None if udp_length.is_some() || !first(self.ports[0][1]).is_empty() => UDP,
            None if payload.is_some() || !first(self.ports[0][0]).is_empty() => TCP,
            None => return Err("the protocol is missing; export ip.proto".into()),
        };
        let has_ports = protocol == TCP || protocol == UDP;
        let headers =
            if addresses[0].is_ipv4() { 20 } else { 40 } + if protocol == TCP { 20 } else { 8 * u32::from(has_ports) };
        let payload = udp_length.filter(|_| protocol == UDP).map(|length| length.saturating_sub(8)).or(payload);
        let stated = size(first(self.ip_bytes))?.or(size(first(self.ipv6_payload))?.map(|payload| payload + 40));
        let ip_bytes =
            stated.filter(|&bytes| bytes > 0).or(wire_bytes.map(|bytes| bytes.saturating_sub(ETHERNET_BYTES)));
        let Some(ip_bytes) = ip_bytes.or(payload.map(|payload| payload + headers)).or((!has_ports).then_some(headers))
        else {
            return Err("the size is missing; export ip.len or frame.len".into());
        };
        let wire_bytes = wire_bytes.unwrap_or(ip_bytes + ETHERNET_BYTES);
        let datagram = Datagram {
            time,
            wire_bytes,
            ip_bytes,
            payload_bytes: payload.unwrap_or(ip_bytes.saturating_sub(headers)),
            macs: self.macs.map(|column| Some(first(column)).filter(|text| !text.is_empty())?.parse().ok()),
            addresses,
            ports: self.ports.map(|columns| {
                either(columns).filter(|_| has_ports).and_then(|port| whole(port).ok()).unwrap_or(0) as u16
            }),
            protocol,
            tcp_flags: 0,
            fragment: Fragment::No,
        };
        Ok((wire_bytes, Some(datagram)))
    }

    fn row(&self, row: &Cells) -> Result<(Option<Timestamp>, u32, Found), String> {
        let time = self.time(row)?;
        // With a comma between both fields and occurrences, an ICMP error's row has cells out of place.
        if row.filled() > self.count {
            return Ok((time, 0, Err(Skip::Malformed)));
        }
        let (wire_bytes, datagram) = self.datagram(row, time.unwrap_or(Timestamp(0)))?;
        Ok((time, wire_bytes, datagram.map(|datagram| (datagram, self.sighting(row, &datagram))).ok_or(Skip::NotIp)))
    }

    /// Copies can be told only in an export that has `sll.pkttype`, and surely only with `ip.id`.
    fn sighting(&self, row: &Cells, datagram: &Datagram) -> Option<Sighting> {
        let (way, id, hasher) =
            (row.get(self.cooked_way), row.get(self.ip_id), foldhash::quality::FixedState::default());
        (!way.is_empty()).then(|| Sighting {
            packet: hasher.hash_one((datagram.addresses, datagram.ports, datagram.protocol, datagram.ip_bytes, id)),
            place: hasher.hash_one(way) as u32,
            vague_way: Some(way.parse().unwrap_or(u8::MAX)),
            is_numbered: !id.trim_matches(['0', 'x']).is_empty(),
        })
    }
}

pub(crate) struct Export<'a> {
    table: Table<'a>,
    columns: Box<Columns>,
}

impl<'a> Export<'a> {
    pub(super) fn find(text: &'a str) -> Option<Self> {
        Table::find(text, Columns::find).map(|(table, columns)| Self { table, columns: Box::new(columns) })
    }

    /// Visits each row's time, frame length and packet. Says why, if the table could not be read to its end.
    pub(super) fn read(
        mut self,
        mut visit: impl FnMut(Option<Timestamp>, u32, Found),
    ) -> Result<Option<String>, Fault> {
        let cut_short = self.table.drop_cut_row().then(|| "the file ends in the middle of a row".to_owned());
        let read = |part: &Table| {
            let mut rows = Vec::new();
            part.rows(|row| self.columns.row(row).map(|row| rows.push(row))).map(|()| rows)
        };
        self.table
            .in_parts(read, |rows| rows.into_iter().for_each(|(time, bytes, found)| visit(time, bytes, found)))?;
        Ok(cut_short)
    }
}
