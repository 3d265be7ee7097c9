// One thread panics and ends. A second panics while the kernel is still busy ending the first.
use std::sync::mpsc::channel;

extern "C" {
    fn gettid() -> i32;
    fn unshare(flags: i32) -> i32;
    fn memfd_create(name: *const u8, flags: u32) -> i32;
    fn fallocate(file: i32, mode: i32, offset: i64, length: i64) -> i32;
}
const CLONE_FILES: i32 = 0x400;

fn has_memory(tid: i32) -> bool {
    std::fs::read(format!("/proc/self/task/{tid}/auxv")).is_ok_and(|auxv| !auxv.is_empty())
}

fn main() {
    let (sender, receiver) = channel();
    std::thread::spawn(move || unsafe {
        // An ending thread gives up the process's memory first, and then frees its own files.
        unshare(CLONE_FILES);
        fallocate(memfd_create(b"ballast\0".as_ptr(), 0), 0, 0, 256 << 20);
        sender.send(gettid()).unwrap();
        panic!("first");
    });
    let first = receiver.recv().unwrap();
    while has_memory(first) {}
    let whole = 7;
    assert_eq!(whole / 2, 4, "second");
}
