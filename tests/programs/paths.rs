// Functions of every kind of path, for probes by the end of that path, and for calls.
use std::future::Future;
use std::hint::black_box;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

mod depot {
    pub mod rates {
        pub fn per_mile(miles: u64) -> u64 {
            std::hint::black_box(miles) * 7
        }
    }
}

struct Crate<T> {
    content: T,
}

impl<T: Copy> Crate<T> {
    fn peek(&self) -> T {
        black_box(self.content)
    }
}

#[derive(Clone, Copy)]
struct Disc {
    radius: f64,
}

trait Flat {
    fn area(&self) -> f64;
    fn both_sides(&self) -> f64 {
        black_box(self.area()) * 2.0
    }
}

impl Flat for Disc {
    fn area(&self) -> f64 {
        black_box(self.radius) * self.radius * 3.0
    }
}

static LEDGER: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn halved(number: u32) -> Option<u32> {
    if number == 0 {
        let _held = LEDGER.lock();
        panic!("nothing to halve");
    }
    (number % 2 == 0).then_some(number / 2)
}

#[inline(never)]
fn greeting(name: &str) -> String {
    format!("hello {name}")
}

async fn deliver(parcel: u32) -> u32 {
    let mut is_ready = black_box(parcel) == 0;
    let pause = std::future::poll_fn(|_| match std::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    });
    pause.await; // AWAIT
    parcel + 1
}

fn main() {
    let one = black_box(1u64);
    let disc = Disc { radius: one as f64 };
    let fare = depot::rates::per_mile(one) + depot::rates::per_mile(one + 1);
    let peeked = Crate { content: one }.peek() as f64 + Crate { content: 0.5 }.peek();
    let sum: u64 = (0..3).map(|step| black_box(step * one)).sum(); // CLOSURE
    for number in [4, 0, 3] {
        match std::panic::catch_unwind(|| halved(black_box(number))) {
            Ok(Some(half)) => println!("half {half}"), // ARM
            _ => LEDGER.clear_poison(),
        }
    }
    let mut parcel = Box::pin(deliver(one as u32));
    while parcel.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    println!("{fare} {peeked} {sum} {} {}", disc.both_sides(), greeting(black_box("you")));
    println!("panicking {}", std::thread::panicking()); // END
}
