//! Tasks that are stuck in every way. Each mode prints "ready" once it has started them.

mod contended;
#[cfg(feature = "wide")]
mod wide;

use std::future::{pending, Future};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot, Barrier, Mutex, Notify, RwLock, Semaphore};
use tokio::task::{spawn, spawn_blocking, spawn_local, yield_now, LocalSet};
use tokio::time::{sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

type Account = Arc<Mutex<i64>>;

async fn credit(to: &Account, cents: i64) {
    *to.lock().await += cents; // CREDIT
}

async fn transfer(from: Account, to: Account, cents: i64, both: Arc<Barrier>) {
    let memo = format!("pay {cents}");
    let mut balance = from.lock().await;
    both.wait().await;
    let step: Pin<Box<dyn Future<Output = ()> + Send + '_>> = Box::pin(credit(&to, cents));
    step.await; // TRANSFER
    *balance -= cents;
    println!("{memo}");
}

async fn impatient(account: Account) {
    let _ = timeout(HOUR, credit(&account, 1)).await;
}

async fn own_reply() {
    let (reply, answer) = oneshot::channel::<u8>();
    answer.await.unwrap(); // OWN_REPLY
    reply.send(1).unwrap();
}

async fn collect() {
    let (results, mut inbox) = mpsc::channel(4);
    for part in 0..2 {
        let results = results.clone();
        spawn(async move { results.send(part).await });
    }
    while inbox.recv().await.is_some() {}
}

async fn produce(jobs: mpsc::Sender<u32>) {
    while jobs.send(7).await.is_ok() {}
}

async fn consume(mut jobs: mpsc::Receiver<u32>, start: Arc<Notify>) {
    start.notified().await;
    jobs.recv().await;
}

async fn upgrade(table: RwLock<u8>) {
    let seen = table.read().await;
    *table.write().await = *seen;
}

async fn nap(slots: Arc<Semaphore>) {
    let _slot = slots.acquire().await;
    spawn(queue_up(slots.clone()));
    sleep(HOUR).await;
}

async fn queue_up(slots: Arc<Semaphore>) {
    let _slot = slots.acquire().await;
}

/// Its state still has the bytes of the first guard, when nothing visible has the second.
async fn relock(stock: Account) {
    let mut first = stock.lock().await;
    *first += 1;
    drop(first);
    std::mem::forget(stock.try_lock());
    *stock.lock().await += 1;
}

async fn hog(ledger: Account) {
    let mut total = ledger.lock().await;
    let waiting = ledger.clone();
    std::thread::spawn(move || audit(waiting));
    std::thread::sleep(HOUR); // HOG
    *total += 1;
}

fn audit(ledger: Account) {
    *ledger.blocking_lock() += 1;
}

fn compress() {
    std::thread::sleep(HOUR);
}

async fn offload() {
    spawn_blocking(compress).await.unwrap();
}

async fn doze() {
    sleep(HOUR).await;
}

async fn all_kinds() {
    let (left, right, both) = (Account::default(), Account::default(), Arc::new(Barrier::new(2)));
    let first = spawn(transfer(left.clone(), right.clone(), 30, both.clone()));
    spawn(transfer(right, left.clone(), 45, both));
    while left.try_lock().is_ok() {
        yield_now().await;
    }
    spawn(impatient(left));
    spawn(own_reply());
    spawn(collect());
    let (jobs, queue) = mpsc::channel(1);
    spawn(produce(jobs));
    spawn(consume(queue, Arc::default()));
    spawn(upgrade(RwLock::new(0)));
    spawn(nap(Arc::new(Semaphore::new(1))));
    spawn(relock(Account::default()));
    spawn(offload());
    std::thread::spawn(|| {
        Builder::new_current_thread().build().unwrap().block_on(async {
            spawn(hog(Account::default())).await.unwrap();
        })
    });
    std::thread::spawn(|| {
        let (runtime, local) = (Builder::new_current_thread().enable_all().build(), LocalSet::new());
        local.block_on(&runtime.unwrap(), local.spawn_local(doze())).unwrap();
    });
    #[cfg(feature = "wide")]
    wide::start().await;
    println!("ready");
    first.await.unwrap(); // ALL_KINDS
}

async fn parse(text: &str) -> u32 {
    text.parse().unwrap_or_else(|_| panic!("bad number {text}"))
}

async fn forsaken() {
    let _parser = spawn(parse("x1"));
    println!("ready");
    Notify::new().notified().await;
}

static CACHE: std::sync::Mutex<u8> = std::sync::Mutex::new(0);

async fn refresh() {
    let mut entry = CACHE.lock().unwrap();
    spawn_local(look_up());
    sleep(Duration::from_millis(1)).await;
    pending::<()>().await;
    *entry += 1;
}

async fn look_up() {
    println!("ready");
    *CACHE.lock().unwrap() += 1;
}

async fn idle(never: Arc<Notify>, _number: usize) {
    never.notified().await;
}

async fn crowd(count: usize) {
    let never = Arc::new(Notify::new());
    for number in 0..count {
        spawn(idle(never.clone(), number));
    }
    let stuck = spawn(own_reply());
    println!("ready");
    stuck.await.unwrap();
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    match arguments[1].as_str() {
        "all" => runtime.block_on(all_kinds()),
        // As `#[tokio::test]` does.
        "panic" => runtime.block_on(std::pin::pin!(forsaken()) as Pin<&mut dyn Future<Output = ()>>),
        "local" => LocalSet::new().block_on(&runtime, async { spawn_local(refresh()).await.unwrap() }),
        "crowd" => runtime.block_on(crowd(arguments[2].parse().unwrap())),
        _ => runtime.block_on(contended::run()),
    }
}
