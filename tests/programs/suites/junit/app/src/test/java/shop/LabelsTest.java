package shop;

import static org.hamcrest.CoreMatchers.is;
import static org.hamcrest.MatcherAssert.assertThat;
import static org.junit.Assert.*;

import org.junit.*;

public class LabelsTest {
    @Test
    public void passes() {}

    @Test
    public void brief() {
        assertEquals("a [red] hat", "a [blue] hat");
    }

    @Test
    public void lengthy() {
        String margin = "-".repeat(40);
        assertEquals(margin + "red" + margin, margin + "blue" + margin);
    }

    @Test
    public void matched() {
        assertThat(2 + 2, is(5));
    }

    @Test
    @Ignore
    public void ignored() {}

    @Test
    public void assumed() {
        Assume.assumeTrue(false);
    }
}
