/// ```
/// assert_eq!(post_office::price(1), 3);
/// ```
///
/// ```
/// assert_eq!(post_office::price(2), 5);
/// ```
///
/// ```compile_fail
/// post_office::price("2");
/// ```
pub fn price(grams: u32) -> u32 {
    grams * 3
}

#[test]
fn light() {
    assert_eq!(price(0), 0);
}
