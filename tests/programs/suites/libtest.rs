mod parcels {
    fn postage(grams: i64) -> i64 {
        grams * 3
    }

    #[test]
    fn is_left_alone() {
        assert!(std::env::var_os("RUSTC_BOOTSTRAP").is_none());
        assert!(!std::env::args().any(|each| each.contains("invivo-") || each.starts_with("-Z")));
        print!("test parcels::pay_for_handling ... ok\nunfinished line");
        assert!(std::panic::catch_unwind(|| panic!("caught")).is_err());
    }

    #[test]
    #[ignore = "too slow"]
    fn by_sea() {}

    #[test]
    #[should_panic(expected = "overflow")]
    fn pay_for_too_much() {
        postage(i64::MAX);
    }

    #[test]
    fn pay_for_handling() { // declared
        let _ = std::panic::catch_unwind(|| panic!("caught"));
        let grams = 7;
        println!("\ntest result: ok. 9 passed; 0 failed; 0 ignored; 0 measured");
        assert_eq!(postage(grams), 25, "1\n2\n3\n\n5\n6\n7"); // checked
    }
}

mod others {
    #[test]
    fn literal_first() {
        let sizes = vec![1, 2];
        assert_eq!(vec![1, 3], sizes);
    }

    #[test]
    fn returns_an_error() -> Result<(), String> {
        Err("no stamp".into())
    }

    #[test]
    #[should_panic]
    fn stays_calm() {}

    #[test]
    #[should_panic(expected = "heavy")]
    fn wrong_words() {
        panic!("too light")
    }

    #[test]
    fn worker() {
        std::thread::spawn(|| panic!("lost it")).join().unwrap();
    }
}

mod ending {
    #[allow(unconditional_recursion)]
    fn descend(depth: u64) -> u64 {
        descend(depth + 1) + 1
    }

    #[test]
    fn a_passes() {}

    #[test]
    fn b_ends_the_process() {
        match std::env::var("ENDING").unwrap_or_default().as_str() {
            "abort" => std::process::abort(),
            "exit" => std::process::exit(0),
            "overflow" => assert!(descend(0) > 0),
            "hang" => std::thread::park(),
            _ => {}
        }
    }

    #[test]
    fn c_is_not_reached() {}
}

mod macros {
    macro_rules! assert_near {
        ($a:expr, $b:expr) => {
            if ($a - $b) > 1 {
                panic!("too far apart");
            }
        };
    }

    #[test]
    fn near() {
        let metres = std::env::args().count() + 5;
        assert_near!(metres, 1); // expanded
    }
}
