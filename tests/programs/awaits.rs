// Futures that are resumed on a stack which other code has filled meanwhile.
use std::future::Future;
use std::hint::black_box;
use std::pin::{pin, Pin};
use std::task::{Context, Poll, Waker};

struct Yield(bool);

impl Future for Yield {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[inline(never)]
fn look(number: u64) -> u64 {
    black_box(number)
}

async fn ship(parcel: u64, zone: u64, label: String) -> u64 {
    let weight = parcel * zone;
    let scale = look(weight + 1);
    look(scale); // BEFORE
    Yield(false).await;
    let postage = look(weight + 2);
    look(postage + parcel); // BETWEEN
    let mut total = 0;
    for round in 0..2 {
        let early = look(round + 50);
        look(early); // LOOP
        Yield(false).await;
        total += look(round); // RESUMED
    }
    total + label.len() as u64
}

struct Depot {
    bay: u64,
}

impl Depot {
    async fn load<T: Into<u64>>(&self, crates: T) -> u64 {
        let count = crates.into();
        let spare = look(count + 1);
        Yield(false).await;
        look(count + self.bay) // METHOD
    }
}

#[inline(never)]
fn fill_the_stack() {
    black_box([0x5151_5151_5151u64; 512]);
}

fn finish(future: impl Future<Output = u64>) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        fill_the_stack();
    }
}

fn main() {
    finish(ship(black_box(40), black_box(3), "fragile".to_string()));
    let captured = black_box(7u64);
    finish(async move {
        let dropped = look(captured + 1);
        let kept = look(dropped + 1);
        Yield(false).await;
        look(kept + captured) // BLOCK
    });
    let closure = async |given: u64| {
        let doubled = look(given * 2);
        Yield(false).await;
        look(doubled + captured) // CLOSURE
    };
    finish(closure(21));
    finish(Depot { bay: 4 }.load(9u32));
}
