// Threads that fight over locks and never deadlock.
use std::sync::mpsc::sync_channel;
use std::sync::{Condvar, Mutex, MutexGuard, RwLock};
use std::thread::{scope, sleep};
use std::time::Duration;

static FIRST: Mutex<u8> = Mutex::new(0);
static SECOND: Mutex<u8> = Mutex::new(0);
static TABLE: RwLock<u8> = RwLock::new(0);
static TURN: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

fn work() {
    sleep(Duration::from_micros(50));
}

fn in_order(_: bool) {
    let _first = FIRST.lock();
    let _second = SECOND.lock();
    work();
}

fn backing_off(_: bool) {
    let second = SECOND.lock().unwrap();
    if FIRST.try_lock().is_err() {
        drop(second);
    } else {
        return;
    }
    let _first = FIRST.lock();
    work();
}

fn let_go(_guard: MutexGuard<u8>) {}

fn one_after_the_other(_: bool) {
    let second = SECOND.lock().unwrap();
    let_go(second);
    let first = Some(FIRST.lock().unwrap());
    first.map(let_go);
    *FIRST.lock().unwrap() = 1;
}

fn reading_then_writing(_: bool) {
    let reading = TABLE.read().unwrap();
    work();
    let moved = (reading, 0);
    drop(moved);
    let _writing = TABLE.write();
    *FIRST.lock().unwrap() = 2;
}

fn taking_turns(mine: bool) {
    let mut turn = CHANGED.wait_while(TURN.lock().unwrap(), |turn| *turn != mine).unwrap();
    *turn = !mine;
    CHANGED.notify_all();
    work();
}

fn main() {
    let kinds = [in_order, backing_off, one_after_the_other, reading_then_writing, taking_turns];
    let (requests, inbox) = sync_channel(0);
    let (replies, outbox) = sync_channel(1);
    scope(|threads| {
        for kind in kinds {
            for side in [false, true] {
                threads.spawn(move || loop {
                    kind(side)
                });
            }
        }
        threads.spawn(move || inbox.iter().try_for_each(|each: u8| replies.send(each)));
        threads.spawn(move || {
            while requests.send(1).is_ok() && outbox.recv().is_ok() {
                work();
            }
        });
        println!("ready");
    });
}
