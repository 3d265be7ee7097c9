import java.math.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Maps of every kind, and values that their users think of as one word. */
public class Stock {
    enum Size { SMALL, LARGE { @Override public String toString() { return "L"; } }, ODD }

    static class Base {
        private int level = 1;

        void look() {
            stop(); // LOOK
        }
    }

    static class Derived extends Base {
        private int level = 2;
    }

    static class Code {
        @Override public boolean equals(Object other) { return other instanceof Code; }
        @Override public int hashCode() { return 1; }
    }

    static class Padded extends ArrayList<Integer> {
        @Override public int size() { return 9; }
    }

    static class Refusal extends Exception {
        final int code = 402;

        Refusal(Throwable cause) { super("no funds", cause); }
    }

    static Map<String, Integer> hash = new HashMap<>(), linked = new LinkedHashMap<>(),
            shared = new ConcurrentHashMap<>(), tree = new TreeMap<>(), table = new Hashtable<>(),
            skip = new ConcurrentSkipListMap<>(), reversed = new TreeMap<>(Comparator.reverseOrder()),
            anyCase = new TreeMap<>(String.CASE_INSENSITIVE_ORDER), fixed,
            byLength = new TreeMap<>(Comparator.comparing(String::length));
    static Set<String> hashSet, treeSet, fixedSet, sharedSet = ConcurrentHashMap.newKeySet();
    static Map<Object, Integer> mixed = new HashMap<>();
    static Map<Long, Integer> byLong = new HashMap<>(Map.of(-7L, 1, 1L << 40, 2));
    static Map<Size, Integer> bySize = new HashMap<>(Map.of(Size.SMALL, 1, Size.LARGE, 2)),
            sortedSizes = new TreeMap<>(bySize), withNull = new EnumMap<>(Size.class);
    static Code code = new Code(), sameCode = new Code();
    static Padded padded = new Padded();

    static Optional<String> some = Optional.of("yes"), nothing = Optional.empty();
    static OptionalInt number = OptionalInt.of(3);
    static AtomicBoolean flag = new AtomicBoolean(true);
    static AtomicReference<List<Integer>> latest = new AtomicReference<>(List.of(1, 2));
    static AtomicReference<Object> loop = new AtomicReference<>();
    static LongAdder adder = new LongAdder();
    static BigInteger huge = BigInteger.TWO.pow(80).negate();
    static BigDecimal price = new BigDecimal("1.50"), samePrice = new BigDecimal("1.50");
    static Instant instant = Instant.ofEpochSecond(1_700_000_000, 5_000_000);
    static LocalDate day = LocalDate.of(2024, 2, 29);
    static LocalDateTime moment = day.atTime(9, 5);
    static ZonedDateTime zoned = moment.atZone(ZoneOffset.ofHours(2));
    static Duration pause = Duration.ofMillis(90_500);
    static UUID id = new UUID(1, 2);
    static Set<Size> sizes = EnumSet.of(Size.LARGE, Size.ODD);
    static List<Integer> part = new ArrayList<>(List.of(1, 2, 3, 4)).subList(1, 3);
    static Exception refusal = new Refusal(new IllegalStateException("closed"));

    /** Each is made of "Aa" and "BB", so all have one hash code. */
    static String colliding(int n) {
        return Integer.toBinaryString(n | 64).substring(1).replace("0", "Aa").replace("1", "BB");
    }

    static void stop() {}

    public static void main(String[] arguments) {
        for (int n = 0; n < 2000; n++) hash.put("key" + n, n);
        for (int n = 0; n < 63; n++) hash.put(colliding(n), -n);
        for (Map<String, Integer> each : List.of(linked, shared, tree, table, skip, reversed, anyCase))
            each.putAll(hash);
        fixed = Map.copyOf(hash);
        hashSet = new HashSet<>(hash.keySet());
        treeSet = new TreeSet<>(hashSet);
        fixedSet = Set.copyOf(hashSet);
        sharedSet.addAll(hashSet);
        byLength.put("one", 1);
        // All in one bin, and of classes that cannot be compared with each other.
        for (long n = 0; n < 40; n++) mixed.put(n << 32 | n ^ 1, (int) n);
        mixed.putAll(Map.of(1, 100, (short) 1, 101, (char) 1, 102, code, 103, 1.5, 104, true, 105));
        mixed.put(null, 106);
        withNull.put(Size.ODD, null);
        loop.set(loop);
        adder.add(12);
        new Derived().look();
    }
}
