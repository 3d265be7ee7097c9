// Each group of threads gets stuck in its own way. A thread has the name of its function.
use std::hint::black_box;
use std::sync::mpsc::{channel, sync_channel, Receiver, Sender};
use std::sync::{Arc, Barrier, Condvar, Mutex, MutexGuard, Once, RwLock};
use std::thread::{self, Builder};
use std::time::Duration;

struct Account {
    cents: Mutex<i64>,
}
struct Visit<'a> {
    _guest: Option<(u8, MutexGuard<'a, ()>)>,
}
static ROOM: Mutex<()> = Mutex::new(());
static KEY: Mutex<()> = Mutex::new(());
static QUEUE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static LENT: Mutex<u8> = Mutex::new(0);
static PRICES: RwLock<u8> = RwLock::new(0);
static MENU: RwLock<u8> = RwLock::new(0);
static PAYERS: Barrier = Barrier::new(2);
static GUESTS: Barrier = Barrier::new(2);
static LENDERS: Barrier = Barrier::new(3);
static READERS: Barrier = Barrier::new(2);
static NEVER: Barrier = Barrier::new(2);
static SETUP: Once = Once::new();

#[inline(never)]
fn pay(from: &Arc<Account>, to: &Arc<Account>) {
    let mut paying = from.cents.lock().unwrap();
    PAYERS.wait();
    let mut paid = to.cents.lock().unwrap();
    (*paying, *paid) = (*paying - 1, *paid + 1);
}

fn check_in() {
    let _visit = black_box(Visit { _guest: Some((1, ROOM.lock().unwrap())) });
    GUESTS.wait();
    let _key = KEY.lock();
}

fn check_out() {
    let _key = KEY.lock();
    GUESTS.wait();
    let _room = ROOM.lock();
}

fn refill() {
    match QUEUE.lock().unwrap().pop() {
        Some(item) => println!("{item}"),
        None => QUEUE.lock().unwrap().push(1),
    };
}

fn give_back() {
    let guard = LENT.lock().unwrap();
    let give = |guard: MutexGuard<u8>| drop(guard);
    give(guard);
    LENDERS.wait();
    LENDERS.wait();
    *LENT.lock().unwrap() += 1;
}

fn forget() {
    LENDERS.wait();
    std::mem::forget(LENT.lock());
    LENDERS.wait();
    NEVER.wait();
}

fn upgrade() {
    let old = PRICES.read().unwrap();
    *PRICES.write().unwrap() = *old + 1;
}

fn read_twice() {
    let first = MENU.read().unwrap();
    READERS.wait();
    while MENU.try_read().is_ok() {
        thread::yield_now();
    }
    println!("{} {}", *MENU.read().unwrap(), *first);
}

fn write_menu() {
    READERS.wait();
    *MENU.write().unwrap() = 1;
}

fn set_up() {
    SETUP.call_once(set_up);
}

#[inline(never)]
fn await_signal(pair: &(Mutex<bool>, Condvar), _results: Sender<u8>) {
    let mut is_set = pair.0.lock().unwrap();
    while !*is_set {
        is_set = pair.1.wait(is_set).unwrap();
    }
}

#[inline(never)]
fn collect(results: Receiver<u8>) {
    println!("{:?}", results.recv());
}

fn overfill() {
    let (jobs, _unread) = sync_channel(1);
    while jobs.send(1).is_ok() {}
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    Builder::new().name(name.into()).spawn(work).unwrap();
}

fn main() {
    let [one, other] = [0, 1].map(|cents| Arc::new(Account { cents: Mutex::new(cents) }));
    for (from, to) in [(one.clone(), other.clone()), (other, one)] {
        spawn("pay", move || pay(&from, &to));
    }
    spawn("check_in", check_in);
    spawn("check_out", check_out);
    spawn("refill", refill);
    spawn("give_back", give_back);
    spawn("forget", forget);
    spawn("upgrade", upgrade);
    spawn("read_twice", read_twice);
    spawn("write_menu", write_menu);
    spawn("set_up", set_up);
    spawn("overfill", overfill);
    let (sender, receiver) = channel();
    spawn("await_signal", || await_signal(&Default::default(), sender));
    spawn("collect", || collect(receiver));
    LENDERS.wait();
    LENDERS.wait();
    thread::scope(|scope| {
        let nap = || thread::park_timeout(Duration::from_secs(3600));
        Builder::new().name("nap".into()).spawn_scoped(scope, nap).unwrap();
        println!("ready");
    });
}
