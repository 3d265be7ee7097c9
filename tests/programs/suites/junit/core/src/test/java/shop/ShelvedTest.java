package shop;

import org.junit.jupiter.api.*;

@Disabled
class ShelvedTest {
    @Test
    void later() {}
}
