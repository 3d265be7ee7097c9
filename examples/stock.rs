// Panics: an order names a shelf that does not exist.
use std::collections::BTreeMap;

struct Order {
    item: String,
    shelf: usize,
    discount: Option<u32>,
}

fn pick(shelves: &[u32], order: &Order) -> u32 {
    shelves[order.shelf] - order.discount.unwrap_or(0)
}

fn main() {
    let shelves = vec![40, 25, 60];
    let mut prices = BTreeMap::new();
    for (item, shelf) in [("bolt", 1), ("gear", 3)] {
        let order = Order { item: item.to_string(), shelf, discount: Some(5) };
        prices.insert(order.item.clone(), pick(&shelves, &order));
    }
    println!("{prices:?}");
}
