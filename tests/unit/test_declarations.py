"""A rewritten test is told from one that was only moved, commented or laid out anew."""

import pytest

from invivo.diagnose.verify import declarations
from invivo.targets.api.model import TestOutcome, TestResult

# In each, `450` and `TOTAL`'s value belong to the test, and `7` to its neighbour.
FILES = {
    "test_fares.py": """TOTAL = 600
@pytest.mark.parametrize("cents", [
    450,
])
def test_fare(cents):  #HERE
    text = '''
}'''
    assert fare(3) == (cents, TOTAL)
def test_other():
    assert child(14) == 7
""",
    "fares_test.go": """package fares
const TOTAL = 600
func TestFare(t *testing.T) { //HERE
	text := `
}`
	if Fare(3) != 450+TOTAL { t.Error("}") }
}
func TestOther(t *testing.T) { check(7) }
""",
    "lib.rs": """fn fare<'a>(zones: &'a u32) -> u32 { 7 }
mod tests {
    const TOTAL: u32 = 600;
    #[test]
    fn fare() { //HERE
        let brace = '}';
        assert_eq!(fare(3), 450 + TOTAL);
    }
}
""",
    "FaresTest.java": """class FaresTest {
    static final int TOTAL = 600;
    @ParameterizedTest
    @ValueSource(ints = {450})
    void fare(int cents) //HERE
            throws Exception {
        assertEquals(cents + TOTAL, fare(3), "}");
    }
    @Test void other() { assertEquals(7, child(14)); }
}
""",
    "fares_test.cpp": """constexpr int TOTAL = 600;
TEST(Fares, Three) //HERE
{
    auto text = R"(})";
    EXPECT_EQ(fare(3), 450 + TOTAL);
}
TEST(Fares, Other) { EXPECT_EQ(child(14), 7); }
""",
    "fares.test.ts": """const TOTAL = 600
describe("fares", () => {
  test.each([
    450,
  ])("is %i", (cents: number) => { //HERE
    expect(`${fare(3)}}`).toBe(cents + TOTAL)
  })
  test("other", () => expect(child(14)).toBe(7))
})
""",
}


def is_unchanged(folder, name, edit, knows_its_place):
    def result(text):
        (folder / name).write_bytes(text.encode())
        line = next(at for at, each in enumerate(text.splitlines(), 1) if "HERE" in each)
        return TestResult("fare", TestOutcome.FAILED, file=str(folder / name), line=line)

    before = declarations.TestSources(str(folder)).declaration(result(FILES[name]))
    now = result(edit(FILES[name]))
    if not knows_its_place:
        now = TestResult("fare", TestOutcome.PASSED)
    return declarations.TestSources(str(folder)).is_unchanged(before, now)


@pytest.mark.parametrize("knows_its_place", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_only_a_change_to_the_test_counts(tmp_path, name, knows_its_place):
    harmless = [
        lambda text: "\n\n" + text.replace("HERE", "HERE, and a longer comment"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("(3)", "( 3 )").replace("7", "8"),
        lambda text: text.replace("450,", "450").replace("TOTAL)\n  })", "TOTAL);\n  });"),
        lambda text: text.replace('"cents"', "'cents'").replace('"is %i"', "'is %i'"),
    ]
    rewrites = [
        lambda text: text.replace("450", "451"),
        lambda text: text.replace("600", "601"),
        lambda text: text.replace("(3)", "(4)"),
    ]
    found = [is_unchanged(tmp_path, name, x, knows_its_place) for x in (*harmless, *rewrites)]
    assert found == [True] * len(harmless) + [False] * len(rewrites)
