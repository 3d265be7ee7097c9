package shop;

import org.junit.jupiter.api.*;

class DatabaseTest {
    @BeforeAll
    static void connect() {
        String table = "orders";
        throw new IllegalStateException("no table " + table);
    }

    @Test
    void reads() {}
}
