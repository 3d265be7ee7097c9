#[test]
fn light() {
    assert_eq!(post_office::price(1), 2);
}

#[test]
fn light_and_small() {}
