//! Listening, and what a fault may do to a connection.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use socket2::{SockRef, Socket};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;

use crate::account::Account;
use crate::service;

/// Accepts connections on a thread of its own. Dropping it closes the port and every connection.
pub(crate) struct Listener {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    pub fn start<F>(addr: SocketAddr, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.set_reuseaddr(true).expect("SO_REUSEADDR");
        socket.bind(addr).expect("the port is free");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let listener = {
            let _context = runtime.enter();
            socket.listen(4096).expect("listening")
        };
        let accept = async move {
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(serve(stream));
                }
            }
        };
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            runtime.spawn(accept);
            let _ = runtime.block_on(stopped);
        });
        Self { running: Some((stop, thread)) }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// The TCP connection under a request.
pub(crate) struct Connection {
    socket: Mutex<Option<Socket>>,
    close: Notify,
    pub server_name: Option<String>,
}

impl Connection {
    fn socket(&self) -> MutexGuard<'_, Option<Socket>> {
        self.socket.lock().expect("no panic under this lock")
    }

    /// Ends the connection with a TCP reset, and with it the caller.
    pub async fn reset<T>(&self) -> T {
        if let Some(socket) = self.socket().as_ref() {
            let _ = socket.set_linger(Some(Duration::ZERO));
        }
        self.close.notify_one();
        std::future::pending().await
    }

    /// Writes past the HTTP library, which cannot send a 1xx. It makes sense on plain HTTP/1.1 only.
    pub fn send_informational(&self, status: u16) {
        if let Some(socket) = self.socket().as_mut() {
            let _ = socket.write_all(format!("HTTP/1.1 {status} Informational\r\n\r\n").as_bytes());
        }
    }
}

pub(crate) async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, account: Arc<Account>) -> std::io::Result<()> {
    account.state().connections += 1;
    stream.set_nodelay(true)?;
    let mut connection = Connection {
        socket: Mutex::new(Some(SockRef::from(&stream).try_clone()?)),
        close: Notify::new(),
        server_name: None,
    };
    match tls {
        Some(tls) => {
            let stream = tls.accept(stream).await?;
            connection.server_name = stream.get_ref().1.server_name().map(str::to_owned);
            serve_http(stream, connection, account).await;
        }
        None => serve_http(stream, connection, account).await,
    }
    Ok(())
}

async fn serve_http(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    connection: Connection,
    account: Arc<Account>,
) {
    let connection = Arc::new(connection);
    let shared = connection.clone();
    let service = service_fn(move |request| service::handle(account.clone(), shared.clone(), request));
    let builder = auto::Builder::new(TokioExecutor::new());
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(io), service) => {}
        () = connection.close.notified() => {}
    }
    // The task of an HTTP/2 stream may outlive the connection, and must not hold it open.
    connection.socket().take();
}
