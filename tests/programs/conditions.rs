// Rust's types, for the conditions of probes.
use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::Arc;

#[derive(Clone, Copy)]
#[allow(dead_code)]
enum State { Open, Closed }

#[allow(dead_code)]
struct Line { cents: i64 }

#[allow(dead_code)]
struct Order {
    id: u32,
    name: String,
    state: State,
    coupon: Option<u32>,
    lines: Vec<Line>,
    bytes: Vec<u8>,
    pair: (i8, f64),
    boxed: Box<Line>,
    counted: Rc<Line>,
    shared: Arc<Line>,
    cell: Cell<u16>,
    guarded: RefCell<Line>,
    visits: AtomicUsize,
    triple: [i32; 3],
}

static mut STOCK: i32 = 40;

impl Order {
    #[inline(never)]
    fn serve(&self, count: usize, who: &str, parts: &[i32], owner: &String, is_new: bool, mark: char) {
        black_box(0u8);
        black_box(1u8); // SERVE
        black_box((self, count, who, parts, owner, is_new, mark));
    }
}

fn main() {
    let order = black_box(Order {
        id: 7,
        name: "carol".into(),
        state: State::Closed,
        coupon: Some(3),
        lines: vec![Line { cents: 100 }, Line { cents: -250 }],
        bytes: b"ok".to_vec(),
        pair: (-1, 2.5),
        boxed: Box::new(Line { cents: 1 }),
        counted: Rc::new(Line { cents: 2 }),
        shared: Arc::new(Line { cents: 3 }),
        cell: Cell::new(4),
        guarded: RefCell::new(Line { cents: 5 }),
        visits: AtomicUsize::new(6),
        triple: [7, 8, 9],
    });
    black_box(&raw mut STOCK);
    let (count, who, parts, owner, is_new, mark) =
        black_box((5, "bob", &order.triple[1..], &order.name, true, 'é'));
    order.serve(count, who, parts, owner, is_new, mark);
}
