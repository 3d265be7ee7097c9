import com.sun.jdi.*;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

/**
 * Finds a key as the map itself would, so the time does not depend on the map's size. A key whose
 * hash code or order only the program knows is compared with each entry.
 */
final class Lookup {
    private static final int SEARCH_SECONDS = 3;

    /**
     * In a ConcurrentHashMap, the hash of a bin that has moved to the next table, and of a tree.
     */
    static final int MOVED = -1, TREE_BIN = -2;

    private final Contents contents;
    private final Object key;
    private final long deadline = System.nanoTime() + SEARCH_SECONDS * 1_000_000_000L;

    Lookup(Contents contents, Object key) {
        this.contents = contents;
        this.key = Mirrors.plain(key);
    }

    Optional<Contents.Entry> inHashMap(Value map) {
        return byHash(
                code -> {
                    int hash = code ^ code >>> 16;
                    Value first = bin(Mirrors.field(map, "table"), hash);
                    if (first == null || !first.type().name().endsWith("$TreeNode"))
                        return inChain(first, hash, "value");
                    Value root = chain(first, "parent").reduce((child, parent) -> parent).get();
                    return inTreeBin(root, hash, "value");
                });
    }

    Optional<Contents.Entry> inConcurrentHashMap(Value map) {
        return byHash(
                code -> {
                    int hash = (code ^ code >>> 16) & Integer.MAX_VALUE;
                    Value first = bin(Mirrors.field(map, "table"), hash);
                    while (first != null && Mirrors.intField(first, "hash") == MOVED)
                        first = bin(Mirrors.field(first, "nextTable"), hash);
                    return first != null && Mirrors.intField(first, "hash") == TREE_BIN
                            ? inTreeBin(Mirrors.field(first, "root"), hash, "val")
                            : inChain(first, hash, "val");
                });
    }

    Optional<Contents.Entry> inHashtable(Value map) {
        ArrayReference table = (ArrayReference) Mirrors.field(map, "table");
        return byHash(
                hash ->
                        inChain(
                                table.getValue((hash & Integer.MAX_VALUE) % table.length()),
                                hash,
                                "value"));
    }

    /** The table of `Map.of`, with two slots for an entry, or of `Set.of`, with one. */
    Optional<Contents.Entry> inOpenTable(Value array, int stride) {
        ArrayReference table = (ArrayReference) array;
        int entries = table.length() / stride;
        return byHash(
                hash -> {
                    for (int tried = 0; tried < entries; tried++) {
                        checkTime();
                        int at = Math.floorMod((long) hash + tried, entries) * stride;
                        Value found = table.getValue(at);
                        if (found == null) break;
                        if (Equality.equal(key, found))
                            return Optional.of(
                                    new Contents.Entry(found, table.getValue(at + stride - 1)));
                    }
                    return Optional.empty();
                });
    }

    Optional<Contents.Entry> inTreeMap(Value map) {
        ToIntFunction<Value> order = orderOf(map);
        if (order == null) return withUnknownOrder();
        for (Value node = Mirrors.field(map, "root"); node != null; checkTime()) {
            int side = order.applyAsInt(Mirrors.field(node, "key"));
            if (side == 0) return Optional.of(Contents.entryOf(node, "value"));
            node = Mirrors.field(node, side < 0 ? "left" : "right");
        }
        return Optional.empty();
    }

    Optional<Contents.Entry> inSkipList(Value map) {
        ToIntFunction<Value> order = orderOf(map);
        if (order == null) return withUnknownOrder();
        Value node = null;
        for (Value index = Mirrors.field(map, "head"); index != null; checkTime()) {
            node = Mirrors.field(index, "node");
            Value right = Mirrors.field(index, "right");
            boolean isBeyond =
                    right != null
                            && order.applyAsInt(Mirrors.field(Mirrors.field(right, "node"), "key"))
                                    > 0;
            index = isBeyond ? right : Mirrors.field(index, "down");
        }
        return chain(node, "next")
                .map(x -> Contents.entryOf(x, "val"))
                .filter(x -> x.key != null && x.value != null && order.applyAsInt(x.key) <= 0)
                .findFirst()
                .filter(x -> order.applyAsInt(x.key) == 0);
    }

    /** Compares the key with every key of a map, or with every item of another collection. */
    Optional<Contents.Entry> oneByOne() {
        RequestError[] undecided = {null};
        Predicate<Contents.Entry> isIt =
                entry -> {
                    checkTime();
                    try {
                        return Equality.equal(key, contents.isMap ? entry.key : entry.value);
                    } catch (RequestError error) {
                        undecided[0] = error;
                        return false;
                    }
                };
        Optional<Contents.Entry> found = contents.from(0).filter(isIt).findFirst();
        if (found.isEmpty() && undecided[0] != null) throw undecided[0];
        return found;
    }

    private Optional<Contents.Entry> byHash(IntFunction<Optional<Contents.Entry>> find) {
        if (!(key instanceof Mirror)) return find.apply(Objects.hashCode(key));
        // An enum's hash code is in its header, which JDI cannot read. Since JDK 21 a field has it.
        Value kept = Mirrors.isA(key, "java.lang.Enum") ? Mirrors.field((Value) key, "hash") : null;
        Field field =
                kept == null
                        ? null
                        : Mirrors.fieldNamed(((ObjectReference) key).referenceType(), "hash");
        boolean isKnown = field != null && field.declaringType().name().equals("java.lang.Enum");
        return isKnown ? find.apply(((IntegerValue) kept).value()) : oneByOne();
    }

    private static Value bin(Value table, int hash) {
        ArrayReference bins = (ArrayReference) table;
        return bins == null ? null : bins.getValue(hash & bins.length() - 1);
    }

    private Optional<Contents.Entry> inChain(Value first, int hash, String value) {
        return chain(first, "next")
                .filter(x -> Mirrors.intField(x, "hash") == hash)
                .map(x -> Contents.entryOf(x, value))
                .filter(x -> Equality.equal(key, x.key))
                .findFirst();
    }

    /**
     * A crowded bin is ordered by hash, then by `compareTo`, and then in a way that is not kept.
     */
    private Optional<Contents.Entry> inTreeBin(Value node, int hash, String value) {
        while (node != null) {
            checkTime();
            int side = Integer.compare(hash, Mirrors.intField(node, "hash"));
            if (side == 0) {
                Value theirs = Mirrors.field(node, "key");
                if (Equality.equal(key, theirs)) return Optional.of(Contents.entryOf(node, value));
                if (isComparable(theirs)) side = compared(theirs);
            }
            if (side == 0) {
                Optional<Contents.Entry> found =
                        inTreeBin(Mirrors.field(node, "right"), hash, value);
                if (found.isPresent()) return found;
            }
            node = Mirrors.field(node, side > 0 ? "right" : "left");
        }
        return Optional.empty();
    }

    /**
     * Compares the key with another as a sorted map does. Null if that needs the program's code.
     */
    private ToIntFunction<Value> orderOf(Value map) {
        Value comparator = Mirrors.field(map, "comparator");
        if (key == null || key instanceof Mirror && !Mirrors.isA(key, "java.lang.Enum"))
            return null;
        switch (comparator == null ? "" : comparator.type().name()) {
            case "":
            case "java.util.Comparators$NaturalOrderComparator":
                return this::compared;
            case "java.util.Collections$ReverseComparator":
                return other -> -Integer.signum(compared(other));
            case "java.lang.String$CaseInsensitiveComparator":
                if (!(key instanceof String)) return null;
                return other -> ((String) key).compareToIgnoreCase(Mirrors.text(other));
            default:
                return null;
        }
    }

    /** A comparator can take two keys for the same that are not equal. */
    private Optional<Contents.Entry> withUnknownOrder() {
        Optional<Contents.Entry> found = oneByOne();
        if (found.isPresent() || contents.size == 0) return found;
        throw RequestError.needsCalls("no key is equal to it, but the map goes by its keys' order");
    }

    private boolean isComparable(Value other) {
        Object plain = Mirrors.plain(other);
        return key != null
                && plain != null
                && !(key instanceof Mirror)
                && key.getClass() == plain.getClass();
    }

    @SuppressWarnings("unchecked")
    private int compared(Value other) {
        if (isComparable(other)) return ((Comparable<Object>) key).compareTo(Mirrors.plain(other));
        if (key instanceof Mirror
                && Mirrors.isA(other, "java.lang.Enum")
                && Spellings.enumClass((ObjectReference) key)
                        .equals(Spellings.enumClass((ObjectReference) other)))
            return Mirrors.intField((Value) key, "ordinal") - Mirrors.intField(other, "ordinal");
        String type = Mirrors.shortName(Types.name(Types.of(other)));
        throw RequestError.unreadable("it cannot be compared with the keys, of type " + type);
    }

    private Stream<Value> chain(Value first, String link) {
        return Contents.chain(first, link).peek(node -> checkTime());
    }

    private void checkTime() {
        if (System.nanoTime() > deadline)
            throw RequestError.needsCalls("a search of " + SEARCH_SECONDS + " s did not find it");
    }
}
