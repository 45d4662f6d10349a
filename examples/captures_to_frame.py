"""Reads captures into pandas, and finds the busiest servers. Usage: python captures_to_frame.py [CAPTURES]"""

import struct
import sys
import tempfile
from pathlib import Path

import wiretell


def made_up_capture(path: Path) -> Path:
    """A pcap of 30 UDP packets to three servers."""
    records = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)]
    for nth in range(30):
        size, server = 100 * (1 + nth % 3), 1 + nth % 3
        ip = struct.pack("!BBHHHBBH8B", 0x45, 0, size, nth, 0, 64, 17, 0, 192, 168, 1, 2, 198, 51, 100, server)
        udp = struct.pack("!HHHH", 50000, 443, size - 20, 0)
        records.append(struct.pack("<IIII", 1_700_000_000 + nth, 0, size, size) + (ip + udp).ljust(size, b"\0"))
    path.write_bytes(b"".join(records))
    return path


with tempfile.TemporaryDirectory() as folder:
    captures = sys.argv[1] if len(sys.argv) > 1 else made_up_capture(Path(folder, "made-up.pcap"))
    flows = wiretell.flows(captures).to_pandas()
print(flows.groupby("dst_ip")[["src_packets", "src_ip_bytes"]].sum().nlargest(5, "src_ip_bytes"))
