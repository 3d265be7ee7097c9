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

    private Function<Lookup, Optional<Entry>> finder = Lookup::oneByOne;

    private Contents(int size, boolean isMap, IntFunction<Stream<Entry>> from) {
        this.size = size;
        this.isMap = isMap;
        this.from = from;
    }

    Stream<Entry> from(int start) {
        return from.apply(start).limit(Math.max(size - start, 0));
    }

    /** The entry of a map with this key, or the item of another collection that equals it. */
    Optional<Entry> find(Object key) {
        return finder.apply(new Lookup(this, key));
    }

    private Contents foundBy(Function<Lookup, Optional<Entry>> finder) {
        this.finder = finder;
        return this;
    }

    /** Null for any other object. */
    static Contents of(Object item) {
        if (item instanceof ArrayReference)
            return array((Value) item, ((ArrayReference) item).length());
        if (!(item instanceof ObjectReference)) return null;
        for (String name : Mirrors.lineage(((ObjectReference) item).referenceType())) {
            if (name.matches("kotlin\\.collections\\.Empty(List|Set)"))
                return items(0, Stream::empty);
            if (name.equals("kotlin.collections.EmptyMap")) return pairs(0, Stream::empty);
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
                Value table = at(it, "elements");
                return items(size(it), () -> elements(table, 0).filter(Objects::nonNull))
                        .foundBy(x -> x.inOpenTable(table, 1));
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
            case "concurrent.CopyOnWriteArraySet":
                return of(at(it, "al"));
            case "ArrayList$SubList":
                int offset = Mirrors.intField(it, "offset");
                return items(size(it), () -> elements(at(at(it, "root"), "elementData"), offset));
            case "RegularEnumSet":
                long bits = ((LongValue) at(it, "elements")).value();
                return items(
                        Long.bitCount(bits),
                        () ->
                                IntStream.range(0, Long.SIZE)
                                        .filter(i -> (bits >>> i & 1) != 0)
                                        .mapToObj(i -> item(it, "universe", i)));
            case "HashMap$KeySet":
                return keys(of(at(it, "this$0")));
            case "HashSet":
            case "concurrent.ConcurrentHashMap$KeySetView":
                return keys(of(at(it, "map")));
            case "TreeSet":
            case "concurrent.ConcurrentSkipListSet":
            case "Collections$SetFromMap":
                return keys(of(at(it, "m")));
            default:
                return ofMap(it, kind);
        }
    }

    private static Contents ofMap(Value it, String kind) {
        switch (kind) {
            case "LinkedHashMap":
                return nodes(size(it), () -> chain(at(it, "head"), "after"), "value")
                        .foundBy(x -> x.inHashMap(it));
            case "HashMap":
                return nodes(size(it), () -> buckets(it), "value").foundBy(x -> x.inHashMap(it));
            case "Properties":
                return of(at(it, "map"));
            case "Hashtable":
                return nodes(Mirrors.intField(it, "count"), () -> buckets(it), "value")
                        .foundBy(x -> x.inHashtable(it));
            case "TreeMap":
                return nodes(size(it), () -> inOrder(at(it, "root")), "value")
                        .foundBy(x -> x.inTreeMap(it));
            case "concurrent.ConcurrentHashMap":
                int count = (int) Spellings.striped(it, "baseCount", "counterCells");
                return nodes(count, () -> concurrentBuckets(at(it, "table")), "val")
                        .foundBy(x -> x.inConcurrentHashMap(it));
            case "concurrent.ConcurrentSkipListMap":
                Value adder = at(it, "adder");
                int linked = adder == null ? 0 : (int) Spellings.striped(adder, "base", "cells");
                return nodes(linked, () -> skipList(at(it, "head")), "val")
                        .foundBy(x -> x.inSkipList(it));
            case "EnumMap":
                return sparse(size(it), at(it, "vals"), 1, i -> enumEntry(it, i));
            case "ImmutableCollections$MapN":
                return sparse(
                                size(it),
                                at(it, "table"),
                                2,
                                i -> new Entry(item(it, "table", i), item(it, "table", i + 1)))
                        .foundBy(x -> x.inOpenTable(at(it, "table"), 2));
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
                        map.size, false, start -> map.from(start).map(x -> new Entry(null, x.key)))
                .foundBy(map.finder);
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
                                .filter(x -> x.key != null));
    }

    /** An empty slot is null, and a null value an object of EnumMap's own. */
    private static Entry enumEntry(Value map, int index) {
        Value value = item(map, "vals", index);
        if (value == null) return new Entry(null, null);
        boolean isNull = value.type().name().startsWith("java.util.EnumMap$1");
        return new Entry(item(map, "keyUniverse", index), isNull ? null : value);
    }

    private static Contents nodes(int size, Supplier<Stream<Value>> all, String value) {
        return new Contents(size, true, start -> all.get().skip(start).map(x -> entryOf(x, value)));
    }

    static Entry entryOf(Value node, String value) {
        return new Entry(at(node, "key"), at(node, value));
    }

    static Stream<Value> elements(Value array, int start) {
        if (array == null) return Stream.empty();
        ArrayReference all = (ArrayReference) array;
        int length = all.length();
        return Stream.iterate(start, i -> i < length, i -> i + CHUNK)
                .flatMap(i -> all.getValues(i, Math.min(CHUNK, length - i)).stream());
    }

    static Stream<Value> chain(Value first, String link) {
        return Stream.iterate(first, Objects::nonNull, node -> at(node, link));
    }

    private static Stream<Value> buckets(Value map) {
        return elements(at(map, "table"), 0).flatMap(first -> chain(first, "next"));
    }

    private static Stream<Value> concurrentBuckets(Value table) {
        int[] index = {0};
        return elements(table, 0).flatMap(first -> concurrentBin(table, index[0]++, first));
    }

    /** While the table grows, a bin can have been split into two of the next table. */
    private static Stream<Value> concurrentBin(Value table, int index, Value first) {
        int hash = first == null ? 0 : Mirrors.intField(first, "hash");
        if (hash == Lookup.TREE_BIN) return chain(at(first, "first"), "next");
        if (hash != Lookup.MOVED) return hash < 0 ? Stream.empty() : chain(first, "next");
        ArrayReference next = (ArrayReference) at(first, "nextTable");
        return Stream.of(index, index + ((ArrayReference) table).length())
                .flatMap(i -> concurrentBin(next, i, next.getValue(i)));
    }

    /** The first node, and those that are being removed, have no value. */
    private static Stream<Value> skipList(Value head) {
        return chain(head == null ? null : at(head, "node"), "next")
                .filter(x -> at(x, "val") != null);
    }

    private static Stream<Value> inOrder(Value node) {
        if (node == null) return Stream.empty();
        return Stream.of("left", "", "right")
                .flatMap(side -> side.isEmpty() ? Stream.of(node) : inOrder(at(node, side)));
    }
}
