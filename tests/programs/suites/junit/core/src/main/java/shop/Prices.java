package shop;

final class Prices {
    static int each(int total, int count) {
        return total / count; // DIVIDE
    }
}
