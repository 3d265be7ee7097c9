package shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.*;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.stream.Stream;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PricesTest extends Contract {
    @Test
    void passes() {
        assertThrows(ArithmeticException.class, () -> Prices.each(1, 0));
    }

    @Test
    @DisplayName("an empty basket (of 0)")
    void empty() { // EMPTY
        assertEquals(0, Prices.each(90, 0));
    }

    @ParameterizedTest(name = "of {0}")
    @ValueSource(ints = {2, 3, 5})
    void even(int count) { // EVEN
        assertTrue(count % 2 == 0, "odd");
    }

    @RepeatedTest(2)
    void repeated(RepetitionInfo info) {
        int round = info.getCurrentRepetition();
        assertEquals(1, round);
    }

    @TestFactory
    Stream<DynamicTest> dynamic() { // DYNAMIC
        return Stream.of(1, 7)
                .map(size -> DynamicTest.dynamicTest("size " + size, () -> assertEquals(1, size)));
    }

    @Test
    void several() { // SEVERAL
        int share = Prices.each(10, 4);
        assertAll(() -> assertEquals(3, share), () -> assertEquals("a", "b"));
    }

    @Test
    void fluent() {
        String label = "two\nlines";
        assertThat(label).isEqualTo("two\nrows");
    }

    @Test
    void wrapped() {
        try {
            Prices.each(5, 0);
        } catch (ArithmeticException cause) {
            throw new IllegalStateException("no price", cause);
        }
    }

    @Test
    @Disabled
    void disabled() {}

    @Test
    void assumed() {
        assumeTrue(false);
    }

    @Nested
    @DisplayName("in bulk")
    class Bulk {
        @Test
        void empty() { // NESTED
            int cents = 1000;
            assertEquals(900, cents, "the total");
        }
    }
}
