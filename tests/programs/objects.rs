// Trait objects and large maps.
#![allow(unused)]
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::error::Error;
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

mod animals {
    pub trait Animal {
        fn legs(&self) -> u32 { 4 }
    }

    pub struct Dog { pub name: String, pub age: u8 }
    #[repr(align(64))]
    pub struct Whale { pub tons: u16 }
    pub struct Germ;
    pub enum Bird { Hen, Duck(u8) }

    impl Animal for Dog {}
    impl Animal for Whale {}
    impl Animal for Germ {}
    impl Animal for Bird {}
    impl Animal for u32 {}

    pub fn adopt() -> Box<dyn Animal + Send> {
        Box::new(Dog { name: "rex".to_string(), age: 3 })
    }
}
use animals::*;

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Day { Monday, Friday, Sunday }

#[derive(Default)]
struct Doubling(u64);

impl Hasher for Doubling {
    fn finish(&self) -> u64 { self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) }
    fn write(&mut self, bytes: &[u8]) { bytes.iter().for_each(|x| self.0 = self.0 * 2 + *x as u64) }
}

// A walk through this many would not end in time, so only a lookup can answer.
const MANY: i32 = 60_000;

fn main() {
    let boxed = adopt();
    let borrowed: &dyn Animal = &Whale { tons: 90 };
    let counted: Rc<dyn Animal> = Rc::new(Whale { tons: 91 });
    let guarded: Rc<RefCell<dyn Animal>> = Rc::new(RefCell::new(Whale { tons: 92 }));
    let locked: Arc<Mutex<dyn Animal>> = Arc::new(Mutex::new(Dog { name: "fido".into(), age: 5 }));
    let zoo: Vec<Box<dyn Animal>> = vec![Box::new(Germ), Box::new(Bird::Duck(2)), Box::new(7u32)];
    let maybe: Option<Arc<dyn Animal>> = Some(Arc::new(Bird::Hen));
    let message: Box<dyn Error> = "no food".into();
    let parsing: Box<dyn Error + Send + Sync> = "x".parse::<u8>().unwrap_err().into();
    let missing: Box<dyn Error> = std::fs::read("/no such file").unwrap_err().into();
    let custom = std::io::Error::other("sold out");
    let step = 5;
    let future: Box<dyn std::future::Future<Output = i32>> = Box::new(async move { step });
    let closure: Box<dyn Fn() -> i32> = Box::new(move || step);

    let ordered: BTreeMap<i32, i32> = (0..MANY).map(|n| (2 * n - 50, n)).collect();
    let hashed: HashMap<i32, i32> = (0..MANY).map(|n| (2 * n - 50, n)).collect();
    let names: HashMap<String, i32> = (0..MANY).map(|n| (format!("key{n}"), n)).collect();
    let ordered_names: BTreeSet<&str> = names.keys().map(|each| each.as_str()).collect();
    let octets: HashSet<u8> = (0..100).collect();
    let pointers = HashMap::from([(&raw const step, 1)]);
    let hours = HashMap::from([(Day::Monday, 8), (Day::Friday, 6)]);
    let ordered_hours = BTreeMap::from([(Day::Monday, 8), (Day::Friday, 6)]);
    let own: HashMap<u32, u32, BuildHasherDefault<Doubling>> = (0..200).map(|n| (n, n + 1)).collect();
    let none: BTreeMap<u8, u8> = BTreeMap::new();
    std::hint::black_box(&none); // READY
}
