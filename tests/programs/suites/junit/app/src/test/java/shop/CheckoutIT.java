package shop;

import org.junit.*;

public class CheckoutIT {
    @Test
    public void pays() {
        Assert.assertEquals(3, 4);
    }
}
