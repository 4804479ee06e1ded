use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

/// Below the range from which the kernel picks the source ports of outgoing connections.
const FIRST: u16 = 20_000;
const COUNT: u64 = 12_000;

/// A free loopback TCP port that no other `Port`, in any process, takes while this one lives.
#[derive(Debug)]
pub struct Port {
    addr: SocketAddr,
    /// The UDP port of the same number is the lock, so the TCP port may be closed and opened again.
    _lock: UdpSocket,
}

impl Port {
    pub fn free() -> Self {
        let random = RandomState::new();
        (0..1_000)
            .find_map(|attempt| Self::claim(FIRST + (random.hash_one(attempt) % COUNT) as u16))
            .expect("a free loopback port")
    }

    /// That very port, if it is free.
    pub fn claim(number: u16) -> Option<Self> {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(addr).ok()?;
        TcpListener::bind(addr).ok()?;
        Some(Self { addr, _lock: lock })
    }

    pub fn addr(&self) -> SocketAddr {
        self.addr
    }
}
