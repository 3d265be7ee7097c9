import java.math.BigDecimal;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

public class Zoo {
    enum Colour { RED, BLUE }

    static class Trap {
        static int ran;
        int total = 5;

        @Override public String toString() { return "ran " + ++ran; }
        @Override public int hashCode() { return ++ran; }
    }

    static class Late {
        static int answer(int n) {

            return n + 1; // LATE
        }
    }

    static final ReentrantLock ledger = new ReentrantLock(), vault = new ReentrantLock();

    static void values() {
        Trap trap = new Trap();
        Colour colour = Colour.RED;
        Integer boxed = 1000;
        String word = "héllo 世界";
        char letter = 'q';
        byte small = 7;
        byte[] blob = {0, 34, 97};
        int[][] grid = {{1, 2}, {3}};
        StringBuilder builder = new StringBuilder("ab");
        BigDecimal cost = new BigDecimal("1.50");
        AtomicLong counter = new AtomicLong(4);
        Optional<String> maybe = Optional.of("yes");
        List<Object> fixed = List.of(1, "two", trap), one = List.of(9), linked = new LinkedList<>(fixed);
        Deque<Integer> queue = new ArrayDeque<>(List.of(2, 3));
        queue.addFirst(1);
        Set<String> sorted = new TreeSet<>(Set.of("b", "c", "a"));
        Map<String, Integer> ordered = new LinkedHashMap<>(), shared = new ConcurrentHashMap<>(Map.of("k", 1));
        for (String key : List.of("z", "y", "secret")) ordered.put(key, ordered.size());
        Map<Colour, Integer> byColour = Collections.unmodifiableMap(new EnumMap<>(Map.of(Colour.BLUE, 4)));
        Map<Integer, Integer> squares = new HashMap<>();
        for (int n = 0; n < 50_000; n++) squares.put(n, n * 2);
        System.out.println("ran " + Trap.ran + " " + colour + " " + word.length()); // STOP
    }

    static int parse(String text) {
        try {
            return Integer.parseInt(text); // PARSE
        } finally {
            Trap.ran++;
        }
    }

    static void chain() {
        String row = "seven";
        try {
            parse(row);
        } catch (NumberFormatException error) {
            throw new IllegalStateException("bad row", error); // WRAP
        }
    }

    static void take(ReentrantLock first, ReentrantLock second, Phaser both) {
        first.lock();
        both.arriveAndAwaitAdvance();
        if (second == vault) {
            vault.lock();
        } else {
            ledger.lock();
        }
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "values": values(); break;
            case "late": System.out.println(Late.answer(41)); break;
            case "thread": new Thread(Zoo::chain, "importer").start(); break;
            case "recurse": recurse(0); break;
            case "noisy":
                for (int n = 0; n < 200_000; n++) {
                    try { parse("x"); } catch (NumberFormatException expected) { continue; }
                }
                parse("last");
                break;
            case "locks":
                Phaser both = new Phaser(2);
                new Thread(() -> take(ledger, vault, both), "one").start();
                new Thread(() -> take(vault, ledger, both), "other").start();
                System.out.println("ready");
                break;
            default: chain();
        }
    }
}
