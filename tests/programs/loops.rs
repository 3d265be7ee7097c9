// Programs that are busy for ever, each in its own way. The argument names one.
use std::hint::black_box;

struct Lexer {
    bytes: Vec<u8>,
    pos: usize,
}

impl Lexer {
    #[inline(never)]
    fn scan(&mut self) {
        let mut tries = 0u64;
        while self.pos < self.bytes.len() { // SCAN
            for n in 0..50 {
                black_box(n);
            }
            if self.bytes[self.pos] != b'?' {
                self.pos += 1;
            }
            tries = black_box(tries + 1);
            black_box(&mut *self);
        }
    }
}

#[inline(never)]
fn halve(mut low: u32, mut high: u32) -> u32 {
    loop { // HALVE
        if low >= high {
            break;
        }
        let middle = black_box((low + high) / 2);
        if middle < 6 { low = middle } else { high = middle }
    }
    low
}

fn main() {
    println!("ready");
    match std::env::args().nth(1).unwrap().as_str() {
        "scan" => Lexer { bytes: b"one ? two".to_vec(), pos: 0 }.scan(),
        _ => println!("{}", halve(black_box(0), black_box(10))),
    }
}
