package shop;

import org.junit.jupiter.api.*;

abstract class Contract {
    @Test
    void inherited() { // INHERITED
        int stock = 4;
        Assertions.assertEquals(5, stock);
    }
}
