// Maps with as many entries as the argument says.
use std::collections::{BTreeMap, HashMap};

struct Maps {
    ordered: BTreeMap<i32, i32>,
    hashed: HashMap<i32, i32>,
    ordered_names: BTreeMap<String, i32>,
    hashed_names: HashMap<String, i32>,
}

static mut MAPS: Option<Maps> = None;

fn main() {
    let size: i32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let numbers = || (0..size).map(|n| (n, n));
    let names = || (0..size).map(|n| (n.to_string(), n));
    let maps = Maps {
        ordered: numbers().collect(),
        hashed: numbers().collect(),
        ordered_names: names().collect(),
        hashed_names: names().collect(),
    };
    unsafe { MAPS = Some(maps) };
    std::hint::black_box(&raw mut MAPS);
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
