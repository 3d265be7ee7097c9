fn main() {
    let broken = std::env::var_os("OWN_FAILS").is_some();
    std::process::exit(if broken { 3 } else { 0 });
}
