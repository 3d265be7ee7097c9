package shop;

import org.junit.*;

public class PrinterTest {
    @BeforeClass
    public static void connect() {
        throw new IllegalStateException("no printer");
    }

    @Test
    public void prints() {}
}
