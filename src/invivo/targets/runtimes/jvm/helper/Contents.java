import com.sun.jdi.*;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

/** What an array or one of the JDK's collections holds. Entries are fetched as they are needed. */
final class Contents {
    /** `key` is null outside a map. */
    static final class Entry {
        final Value key;
        final Value value;

        Entry(Value key, Value value) {
            this.key = key;
            this.value = value;
        }
    }

    private static final int CHUNK = 256;

    final int size;
    final boolean isMap;
    private final IntFunction<Stream<Entry>> from;

    /** The entries that could have a key with this hash code, if that is known. */
    IntFunction<Stream<Entry>> withHash;

    private Contents(int size, boolean isMap, IntFunction<Stream<Entry>> from) {
        this.size = size;
        this.isMap = isMap;
        this.from = from;
    }

    Stream<Entry> from(int start) {
        return from.apply(start).limit(Math.max(size - start, 0));
    }

    /** Null for any other object. */
    static Contents of(Object item) {
        if (item instanceof ArrayReference)
            return array((Value) item, ((ArrayReference) item).length());
        if (!(item instanceof ObjectReference)) return null;
        for (String name : Mirrors.lineage(((ObjectReference) item).referenceType())) {
            if (!name.startsWith("java.util.")) continue;
            Contents found = of((Value) item, name.substring("java.util.".length()));
            if (found != null) return found;
        }
        return null;
    }

    private static Contents of(Value it, String kind) {
        switch (kind) {
            case "ArrayList":
                return array(at(it, "elementData"), size(it));
            case "Vector":
                return array(at(it, "elementData"), Mirrors.intField(it, "elementCount"));
            case "PriorityQueue":
                return array(at(it, "queue"), size(it));
            case "Arrays$ArrayList":
                return of(at(it, "a"));
            case "concurrent.CopyOnWriteArrayList":
                return of(at(it, "array"));
            case "ImmutableCollections$ListN":
                return of(at(it, "elements"));
            case "ImmutableCollections$SetN":
                return items(
                        size(it), () -> elements(at(it, "elements"), 0).filter(Objects::nonNull));
            case "ImmutableCollections$List12":
            case "ImmutableCollections$Set12":
                Value second = at(it, "e1");
                boolean isOne = second == null || second.type().name().equals("java.lang.Object");
                return items(isOne ? 1 : 2, () -> Stream.of(at(it, "e0"), second));
            case "Collections$SingletonList":
            case "Collections$SingletonSet":
                return items(1, () -> Stream.of(at(it, "element")));
            case "Collections$EmptyList":
            case "Collections$EmptySet":
                return items(0, Stream::empty);
            case "Collections$UnmodifiableCollection":
            case "Collections$SynchronizedCollection":
                return of(at(it, "c"));
            case "LinkedList":
                return items(
                        size(it), () -> chain(at(it, "first"), "next").map(x -> at(x, "item")));
            case "concurrent.LinkedBlockingQueue":
                int count = Mirrors.intField(at(it, "count"), "value");
                return items(
                        count,
                        () -> chain(at(at(it, "head"), "next"), "next").map(x -> at(x, "item")));
            case "ArrayDeque":
                ArrayReference slots = (ArrayReference) at(it, "elements");
                int head = Mirrors.intField(it, "head"), tail = Mirrors.intField(it, "tail");
                return ring(slots, head, Math.floorMod(tail - head, slots.length()));
            case "concurrent.ArrayBlockingQueue":
                return ring(
                        at(it, "items"),
                        Mirrors.intField(it, "takeIndex"),
                        Mirrors.intField(it, "count"));
            case "HashSet":
            case "concurrent.ConcurrentHashMap$KeySetView":
                return keys(of(at(it, "map")));
            case "TreeSet":
                return keys(of(at(it, "m")));
            default:
                return ofMap(it, kind);
        }
    }

    private static Contents ofMap(Value it, String kind) {
        switch (kind) {
            case "LinkedHashMap":
                return hashed(it, nodes(size(it), () -> chain(at(it, "head"), "after"), "value"));
            case "HashMap":
                return hashed(it, nodes(size(it), () -> buckets(it), "value"));
            case "Properties":
                return of(at(it, "map"));
            case "Hashtable":
                return nodes(Mirrors.intField(it, "count"), () -> buckets(it), "value");
            case "TreeMap":
                return nodes(size(it), () -> inOrder(at(it, "root")), "value");
            case "concurrent.ConcurrentHashMap":
                long spread =
                        elements(at(it, "counterCells"), 0)
                                .filter(Objects::nonNull)
                                .mapToLong(x -> Mirrors.intField(x, "value"))
                                .sum();
                return nodes(
                        (int) spread + Mirrors.intField(it, "baseCount"), () -> buckets(it), "val");
            case "EnumMap":
                return sparse(
                        size(it),
                        at(it, "vals"),
                        1,
                        i -> new Entry(item(it, "keyUniverse", i), item(it, "vals", i)));
            case "ImmutableCollections$MapN":
                return sparse(
                        size(it),
                        at(it, "table"),
                        2,
                        i -> new Entry(item(it, "table", i), item(it, "table", i + 1)));
            case "ImmutableCollections$Map1":
                return pairs(1, () -> Stream.of(new Entry(at(it, "k0"), at(it, "v0"))));
            case "Collections$SingletonMap":
                return pairs(1, () -> Stream.of(new Entry(at(it, "k"), at(it, "v"))));
            case "Collections$EmptyMap":
                return pairs(0, Stream::empty);
            case "Collections$UnmodifiableMap":
            case "Collections$SynchronizedMap":
                return of(at(it, "m"));
            default:
                return null;
        }
    }

    private static Value at(Value owner, String name) {
        return Mirrors.field(owner, name);
    }

    private static int size(Value collection) {
        return Mirrors.intField(collection, "size");
    }

    private static Value item(Value owner, String array, int index) {
        return ((ArrayReference) at(owner, array)).getValue(index);
    }

    private static Contents array(Value array, int size) {
        return new Contents(
                size, false, start -> elements(array, start).map(x -> new Entry(null, x)));
    }

    private static Contents ring(Value array, int head, int size) {
        return items(size, () -> Stream.concat(elements(array, head), elements(array, 0)));
    }

    private static Contents items(int size, Supplier<Stream<Value>> all) {
        return new Contents(
                size, false, start -> all.get().skip(start).map(x -> new Entry(null, x)));
    }

    private static Contents keys(Contents map) {
        if (map == null) return null;
        return new Contents(
                map.size, false, start -> map.from(start).map(x -> new Entry(null, x.key)));
    }

    private static Contents pairs(int size, Supplier<Stream<Entry>> all) {
        return new Contents(size, true, start -> all.get().skip(start));
    }

    private static Contents sparse(int size, Value array, int stride, IntFunction<Entry> entry) {
        int slots = ((ArrayReference) array).length() / stride;
        return pairs(
                size,
                () ->
                        IntStream.range(0, slots)
                                .mapToObj(i -> entry.apply(i * stride))
                                .filter(x -> x.value != null));
    }

    private static Contents nodes(int size, Supplier<Stream<Value>> all, String value) {
        return new Contents(
                size,
                true,
                start -> all.get().skip(start).map(x -> new Entry(at(x, "key"), at(x, value))));
    }

    private static Contents hashed(Value map, Contents contents) {
        ArrayReference table = (ArrayReference) at(map, "table");
        if (table != null) {
            contents.withHash =
                    hash ->
                            chain(table.getValue((hash ^ hash >>> 16) & table.length() - 1), "next")
                                    .map(x -> new Entry(at(x, "key"), at(x, "value")));
        }
        return contents;
    }

    private static Stream<Value> elements(Value array, int start) {
        if (array == null) return Stream.empty();
        ArrayReference all = (ArrayReference) array;
        int length = all.length();
        return Stream.iterate(start, i -> i < length, i -> i + CHUNK)
                .flatMap(i -> all.getValues(i, Math.min(CHUNK, length - i)).stream());
    }

    private static Stream<Value> chain(Value first, String link) {
        return Stream.iterate(first, Objects::nonNull, node -> at(node, link));
    }

    private static Stream<Value> buckets(Value map) {
        return elements(at(map, "table"), 0)
                .filter(Objects::nonNull)
                .map(node -> node.type().name().endsWith("$TreeBin") ? at(node, "first") : node)
                .flatMap(first -> chain(first, "next"));
    }

    private static Stream<Value> inOrder(Value node) {
        if (node == null) return Stream.empty();
        return Stream.of("left", "", "right")
                .flatMap(side -> side.isEmpty() ? Stream.of(node) : inOrder(at(node, side)));
    }
}
