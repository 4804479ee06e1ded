use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::Port;
use crate::server::Listener;

/// An egress proxy. It resolves no name, and tunnels only to loopback: `127.0.0.1`, `localhost`, and any name under
/// `.test`, which so can be reached through it alone.
pub struct ConnectProxy {
    _listener: Listener,
    port: Port,
    heads: Arc<Mutex<Vec<String>>>,
}

impl ConnectProxy {
    pub fn start() -> Self {
        let (port, heads) = (Port::free(), Arc::<Mutex<Vec<String>>>::default());
        let shared = heads.clone();
        Self { _listener: Listener::start(port.addr(), move |stream| tunnel(stream, shared.clone())), port, heads }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.addr())
    }

    /// The request line and headers of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.heads.lock().expect("no panic under this lock").clone()
    }
}

async fn tunnel(stream: TcpStream, heads: Arc<Mutex<Vec<String>>>) -> std::io::Result<()> {
    let (mut client, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let target = loopback_target(&head);
    heads.lock().expect("no panic under this lock").push(head);
    let Some(target) = target else {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").await;
    };
    let Ok(mut server) = TcpStream::connect(target).await else {
        return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n").await;
    };
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn loopback_target(head: &str) -> Option<SocketAddr> {
    let (host, port) = head.strip_prefix("CONNECT ")?.split(' ').next()?.rsplit_once(':')?;
    let local = matches!(host, "127.0.0.1" | "localhost") || host.ends_with(".test");
    local.then_some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into())
}
