import com.sun.jdi.*;

import java.util.*;

/** Subscripts, and the calls that are answered from memory, such as `size()` and `get(key)`. */
final class Queries {
    /** Unlike `get`, a subscript finds the key 5L with 5, and fails for a key that is not there. */
    static Object subscript(Object whole, Object key) {
        if (Mirrors.plain(whole) instanceof String) {
            String text = (String) Mirrors.plain(whole);
            return text.charAt(index(key, text.length()));
        }
        Contents contents = contents(whole);
        if (contents.isMap) return entryLike(contents, key).value;
        int at = index(key, contents.size);
        if (whole instanceof ArrayReference) return Place.element((ArrayReference) whole, at);
        return contents.from(at).findFirst().map(x -> x.value).orElse(null);
    }

    /** Throws an `unsupported` error if only the program's code can tell. */
    static Object answer(Object receiver, String name, List<Object> arguments) {
        if (receiver == null && name.equals("len")) return size(arguments.get(0));
        boolean isOverridden = !name.equals("equals") && Mirrors.overrides(receiver, name);
        if (receiver == null || receiver instanceof ReferenceType || isOverridden)
            throw RequestError.needsCalls("`" + name + "` is the program's code");
        switch (name) {
            case "size":
            case "len":
            case "length":
                return size(receiver);
            case "empty":
            case "is_empty":
            case "isEmpty":
                return Mirrors.isA(receiver, "java.util.Optional")
                        ? Mirrors.field((Value) receiver, "value") == null
                        : size(receiver) == 0;
            case "at":
                return subscript(receiver, arguments.get(0));
            case "front":
                return subscript(receiver, 0);
            case "back":
                return subscript(receiver, size(receiver) - 1);
            case "get":
                return arguments.isEmpty() ? held(receiver) : get(receiver, arguments.get(0));
            case "equals":
                return Equality.equal(receiver, arguments.get(0));
            case "contains":
            case "containsKey":
                return contains(receiver, arguments.get(0));
            default:
                throw RequestError.unsupported("`" + name + "` is not for Java");
        }
    }

    private static int index(Object key, int size) {
        Number number = Operators.number(key);
        if (Operators.isReal(number)) throw RequestError.unreadable("an index is a whole number");
        long at = number.longValue();
        if (at < 0 || at >= size)
            throw RequestError.unreadable("index " + at + " is outside 0 to " + (size - 1));
        return (int) at;
    }

    private static Contents.Entry entryLike(Contents map, Object key) {
        Object plain = Mirrors.plain(key);
        if (Operators.isNumber(plain) && map.size > 0) {
            String type = map.from(0).findFirst().map(x -> Types.of(x.key)).orElse(Types.NULL);
            Object converted = Operators.cast(Types.name(Types.unboxed(type)), plain);
            if (Operators.binary("==", converted, plain).equals(true)) {
                Optional<Contents.Entry> found = map.find(converted);
                if (found.isPresent()) return found.get();
            }
        }
        return map.find(key).orElseThrow(() -> RequestError.unreadable("there is no such key"));
    }

    private static Object get(Object whole, Object key) {
        Contents contents = contents(whole);
        return contents.isMap
                ? contents.find(key).map(x -> x.value).orElse(null)
                : subscript(whole, key);
    }

    private static Object held(Object holder) {
        String atomic = "java.util.concurrent.atomic.Atomic";
        if (Mirrors.isA(holder, atomic + "Boolean"))
            return Mirrors.intField((Value) holder, "value") != 0;
        boolean isOptional = Mirrors.isA(holder, "java.util.Optional");
        if (!isOptional
                && List.of("Integer", "Long", "Reference").stream()
                        .noneMatch(x -> Mirrors.isA(holder, atomic + x)))
            throw RequestError.needsCalls("it is no Optional or atomic");
        Value value = Mirrors.field((Value) holder, "value");
        if (isOptional && value == null) throw RequestError.unreadable("the Optional is empty");
        return value;
    }

    private static boolean contains(Object whole, Object wanted) {
        Object text = Mirrors.plain(whole), part = Mirrors.plain(wanted);
        if (!(text instanceof String)) return contents(whole).find(wanted).isPresent();
        if (part instanceof String || part instanceof Character)
            return ((String) text).contains(part.toString());
        throw RequestError.needsCalls("its argument is no string");
    }

    private static int size(Object whole) {
        if (Mirrors.isA(whole, "java.lang.AbstractStringBuilder"))
            return Mirrors.intField((Value) whole, "count");
        Object plain = Mirrors.plain(whole);
        return plain instanceof String ? ((String) plain).length() : contents(whole).size;
    }

    private static Contents contents(Object whole) {
        if (whole == null) throw RequestError.unreadable("it is null");
        Contents contents = Contents.of(whole);
        if (contents == null)
            throw RequestError.needsCalls("it is no array or collection that invivo knows");
        return contents;
    }
}
