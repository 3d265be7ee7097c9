#[derive(Clone, Copy)]
struct Item {
    cents: u32,
    fresh: bool,
}

fn weigh(label: &str, item: &Item, share: f64) -> u64 {
    if !item.fresh {
        panic!("stale");
    }
    (label.len() as f64 * share) as u64 + item.cents as u64
}

fn main() {
    if std::env::args().len() > 1 {
        weigh("cream", &Item { cents: 3, fresh: false }, 1.5);
    }
    let good = weigh("tea", &Item { cents: 7, fresh: true }, 2.0);
    let bad = std::panic::catch_unwind(|| weigh("milk", &Item { cents: 1, fresh: false }, 0.5));
    println!("{} {}", good + weigh("", &Item { cents: 0, fresh: true }, 0.0), bad.is_err());
}
