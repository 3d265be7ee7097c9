//! Tasks that wait for each other all the time, and never deadlock.

use crate::Account;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn, yield_now};
use tokio::time::timeout;

async fn in_order(first: Account, second: Account) {
    loop {
        let mut outer = first.lock().await;
        yield_now().await;
        *outer += *second.lock().await;
        drop(outer);
        *first.lock().await = 0;
    }
}

async fn backing_off(first: Account, second: Account) {
    loop {
        let outer = first.lock().await;
        yield_now().await;
        drop((second.try_lock(), outer));
    }
}

async fn giving_up(first: Account, second: Account) {
    loop {
        let _outer = first.lock().await;
        yield_now().await;
        let _ = timeout(Duration::from_millis(2), second.lock()).await;
    }
}

async fn serve(mut requests: mpsc::Receiver<oneshot::Sender<u8>>) {
    while let Some(reply) = requests.recv().await {
        yield_now().await;
        reply.send(1).unwrap();
    }
}

async fn ask(requests: mpsc::Sender<oneshot::Sender<u8>>) {
    loop {
        let (reply, answer) = oneshot::channel();
        requests.send(reply).await.unwrap();
        answer.await.unwrap();
    }
}

async fn echo(mut input: mpsc::Receiver<u8>, output: mpsc::Sender<u8>) {
    while let Some(ball) = input.recv().await {
        output.send(ball).await.unwrap();
    }
}

pub async fn run() {
    let [a, b, c, d]: [Account; 4] = Default::default();
    for _ in 0..3 {
        spawn(in_order(a.clone(), b.clone()));
    }
    spawn(backing_off(b, a));
    spawn(giving_up(c.clone(), d.clone()));
    spawn(giving_up(d, c));
    let (requests, queue) = mpsc::channel(1);
    spawn(serve(queue));
    spawn(ask(requests));
    let ((ping, pings), (pong, pongs)) = (mpsc::channel(1), mpsc::channel(1));
    ping.send(0).await.unwrap();
    spawn(echo(pings, pong));
    println!("ready");
    echo(pongs, ping).await;
}
