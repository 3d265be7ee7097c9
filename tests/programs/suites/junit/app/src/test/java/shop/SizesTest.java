package shop;

import org.junit.*;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class SizesTest {
    @Parameterized.Parameter public int size;

    @Parameterized.Parameters(name = "size {0}")
    public static Object[] sizes() {
        return new Object[] {1, 20};
    }

    @Test
    public void small() {
        Assert.assertTrue(size < 10);
    }
}
