// Prints what the compiler makes of each expression in expressions.inc.
#![allow(warnings, arithmetic_overflow, unconditional_panic)]

#[derive(Clone, Copy)]
enum Level {
    Low = -2,
    High = 300,
}

struct Operands {
    octet: u8,
    tiny: i8,
    port: u16,
    brief: i16,
    large: u32,
    minus: i32,
    size: u64,
    debt: i64,
    index: usize,
    huge: u128,
    vast: i128,
    tenth: f32,
    third: f32,
    price: f64,
    far: f64,
    below: f64,
    yes: bool,
    no: bool,
    letter: char,
    level: Level,
    pair: (u32, i64),
    bytes: Vec<u8>,
}

fn show<T: std::fmt::Debug>(v: &Operands, expression: fn(&Operands, i32) -> T) {
    let kind = std::any::type_name::<T>();
    match std::panic::catch_unwind(|| expression(v, 5)) {
        Ok(value) => println!("{kind} {} {value:?}", std::mem::size_of::<T>()),
        Err(_) => println!("undefined"),
    }
}

fn done(v: &Operands, count: i32) {
    std::hint::black_box((v, count)); // DONE
}

fn main() {
    let v = &Operands {
        octet: 200,
        tiny: -100,
        port: 65000,
        brief: -300,
        large: 4_000_000_000,
        minus: -7,
        size: 18_446_744_073_709_551_000,
        debt: -5_000_000_000,
        index: 9,
        huge: (1 << 127) + 16_777_217,
        vast: -(3 << 90) - 12345,
        tenth: 0.1,
        third: 1.0 / 3.0,
        price: 2.5,
        far: 1.5e19,
        below: -200.75,
        yes: true,
        no: false,
        letter: '世',
        level: Level::Low,
        pair: (6, 11),
        bytes: vec![1, 3, 5],
    };
    if std::env::args().count() > 1 {
        std::panic::set_hook(Box::new(|_| {}));
        include!("expressions.inc");
    }
    done(v, 5);
}
