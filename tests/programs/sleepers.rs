// Threads in timed waits. With `deadlock`, two more wait for each other's mutex.
use std::hint::black_box;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::{Barrier, Mutex};
use std::thread::Builder;
use std::time::Duration;

static FIRST: Mutex<u32> = Mutex::new(1);
static SECOND: Mutex<u32> = Mutex::new(2);
static BOTH_HOLD: Barrier = Barrier::new(2);

extern "C" {
    fn epoll_create1(flags: i32) -> i32;
    fn epoll_wait(poller: i32, events: *mut u8, count: i32, timeout: i32) -> i32;
}

#[inline(never)]
fn polling(seed: u32) -> i32 {
    let mut events = [0u8; 12];
    let maybe = black_box(Some(seed));
    let found = unsafe { epoll_wait(epoll_create1(0), events.as_mut_ptr(), 1, 600_000) };
    black_box(maybe);
    found
}

#[inline(never)]
fn reading(seed: u32) -> i32 {
    let (mut near, _far) = UnixStream::pair().unwrap();
    let mut pages = [seed as u8; 100_000];
    near.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
    near.read(&mut pages).unwrap() as i32
}

#[inline(never)]
fn recursive(left: u32) -> i32 {
    let name = format!("level {left}");
    let found = if left > 0 { recursive(left - 1) } else { polling(7) };
    found + black_box(name).len() as i32
}

fn cross(held: &Mutex<u32>, wanted: &Mutex<u32>) {
    let guard = held.lock().unwrap();
    BOTH_HOLD.wait();
    let other = wanted.lock().unwrap();
    black_box(*guard + *other);
}

fn main() {
    let jobs: [(&str, fn(u32) -> i32); 3] =
        [("polling", polling), ("reading", reading), ("recursive", recursive)];
    for (name, job) in jobs {
        Builder::new().name(name.into()).spawn(move || job(black_box(3))).unwrap();
    }
    if std::env::args().any(|word| word == "deadlock") {
        std::thread::spawn(|| cross(&FIRST, &SECOND));
        std::thread::spawn(|| cross(&SECOND, &FIRST));
    }
    println!("ready");
    black_box(polling(1));
}
