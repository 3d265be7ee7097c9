//! Tasks that need tokio's macros, its sockets, or other crates.

use crate::{credit, Account, HOUR};
use futures_util::stream::{FuturesUnordered, StreamExt};
use futures_util::FutureExt;
use std::future::pending;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UnixStream};
use tokio::sync::{oneshot, watch};
use tokio::task::{spawn, yield_now, JoinSet};
use tokio::time::sleep;
use tracing::Instrument;

async fn selecting(account: Account) {
    let _held = account.lock().await;
    let (_stop, stopped) = oneshot::channel::<()>();
    tokio::select! { // SELECT
        _ = credit(&account, 1) => {}
        _ = stopped => {}
    }
}

async fn ticking(account: Account) {
    let _held = account.lock().await;
    tokio::select! {
        _ = credit(&account, 1) => {}
        _ = sleep(HOUR) => {}
    }
}

async fn hold_a_while(account: &Account) {
    let _held = account.lock().await;
    sleep(HOUR).await;
}

async fn joining(account: Account) {
    tokio::join!(hold_a_while(&account), credit(&account, 1));
}

/// The lock is handed to a future that is no longer polled.
async fn abandoning(account: Account) {
    let held = account.lock().await;
    let mut early = Box::pin(credit(&account, 1));
    tokio::select! {
        biased;
        _ = &mut early => {}
        _ = yield_now() => {}
    }
    drop(held);
    credit(&account, 2).await;
}

async fn wrapped(account: Account) {
    let _held = account.lock().await;
    credit(&account, 1).instrument(tracing::info_span!("pay")).map(drop).boxed().await;
}

async fn unordered(account: Account) {
    let _held = account.lock().await;
    let mut credits: FuturesUnordered<_> = (0..3).map(|x| credit(&account, x)).collect();
    while credits.next().await.is_some() {}
}

async fn member() {
    pending::<()>().await;
}

async fn supervise() {
    let mut members = JoinSet::new();
    members.spawn(member());
    members.spawn(member());
    members.join_next().await;
}

async fn listen(listener: TcpListener) {
    listener.accept().await.unwrap();
}

async fn receive(mut socket: UnixStream) {
    socket.read_exact(&mut [0; 4]).await.unwrap();
}

async fn flood(mut socket: UnixStream) {
    while socket.write_all(&[0; 4096]).await.is_ok() {}
}

async fn follow(mut settings: watch::Receiver<u8>) {
    settings.changed().await.unwrap();
}

pub async fn start() {
    spawn(selecting(Account::default()));
    spawn(ticking(Account::default()));
    spawn(joining(Account::default()));
    spawn(abandoning(Account::default()));
    spawn(wrapped(Account::default()));
    spawn(unordered(Account::default()));
    spawn(supervise());
    spawn(listen(TcpListener::bind("127.0.0.1:0").await.unwrap()));
    let (silent, deaf) = (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    spawn(receive(silent.0));
    spawn(flood(deaf.0));
    let (publisher, settings) = watch::channel(0);
    spawn(follow(settings));
    std::mem::forget((silent.1, deaf.1, publisher));
}
