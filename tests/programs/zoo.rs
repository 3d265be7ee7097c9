// Runs on with one of everything, or fails in the way that its first argument names.
#![allow(dead_code, unconditional_recursion)]
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Barrier, Mutex};

enum Shape {
    Empty,
    Circle(f64),
    Rect { width: u32, height: u32 },
}

struct World {
    name: String,
    numbers: Vec<i32>,
    ages: HashMap<String, u8>,
    sorted: BTreeMap<u32, &'static str>,
    queue: VecDeque<u8>,
    shapes: Vec<Shape>,
    maybe: Option<Box<u64>>,
    nothing: Option<String>,
    pair: (u8, char),
    shared: Arc<String>,
    raw: Vec<u8>,
}

static HITS: AtomicU32 = AtomicU32::new(9);
static mut WORLD: Option<&World> = None;
static LEFT: Mutex<u32> = Mutex::new(1);
static RIGHT: Mutex<u32> = Mutex::new(2);
static BOTH_HOLD_ONE: Barrier = Barrier::new(3);

fn descend(depth: u64) -> u64 {
    descend(depth + 1) + 1
}

fn cross(first: &Mutex<u32>, second: &Mutex<u32>) {
    let _held = first.lock().unwrap();
    BOTH_HOLD_ONE.wait();
    let _wanted = second.lock().unwrap(); // WANTED
}

fn parse(text: &str) -> u32 {
    text.parse().unwrap() // UNWRAP
}

fn main() {
    HITS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let world = Box::leak(Box::new(World {
        name: "terra".to_string(),
        numbers: (0..100_000).collect(),
        ages: HashMap::from([("ann".to_string(), 31)]),
        sorted: BTreeMap::from([(1, "one"), (2, "two")]),
        queue: VecDeque::from([4, 5]),
        shapes: vec![Shape::Empty, Shape::Circle(1.5), Shape::Rect { width: 2, height: 3 }],
        maybe: Some(Box::new(64)),
        nothing: None,
        pair: (1, 'é'),
        shared: Arc::new("common".to_string()),
        raw: vec![0, 104, 105],
    }));
    unsafe { WORLD = Some(world) };
    match std::env::args().nth(1).as_deref() {
        Some("unwrap") => drop(parse("twelve")),
        Some("overflow") => drop(descend(0)),
        Some("caught") => drop(std::panic::catch_unwind(|| parse("x"))),
        Some("resumed") => {
            drop(std::panic::catch_unwind(|| parse("x")));
            std::panic::resume_unwind(std::panic::catch_unwind(|| parse("z")).unwrap_err())
        }
        Some("unflushed") => {
            print!("half a line");
            std::process::abort()
        }
        Some("worker") => drop(std::thread::spawn(|| parse("y")).join().unwrap()),
        mode => {
            if mode == Some("deadlock") {
                std::thread::spawn(|| cross(&LEFT, &RIGHT));
                std::thread::spawn(|| cross(&RIGHT, &LEFT));
                BOTH_HOLD_ONE.wait();
            }
            println!("ready");
            std::io::stdin().read_line(&mut String::new()).unwrap();
        }
    }
}
