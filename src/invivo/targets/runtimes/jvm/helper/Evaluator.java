import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** Walks invivo's expression tree over mirrors. A result is a mirror, a class or a plain value. */
final class Evaluator {
    private static final int MAX_SEARCHED = 100_000;

    /** The start of a qualified name. */
    private static final class Prefix {
        final String text;

        Prefix(String text) {
            this.text = text;
        }
    }

    private final Names names;

    Evaluator(VirtualMachine vm, StackFrame frame, int index) {
        names = new Names(vm, frame, index);
    }

    Object value(Object tree) {
        return settled(walk(Json.map(tree)));
    }

    boolean isTrue(Object tree) {
        return Operators.truth(value(tree));
    }

    Place place(Object tree) {
        Object found = walk(Json.map(tree));
        if (found instanceof Place) return (Place) found;
        settled(found);
        throw RequestError.unsupported("it is no variable, field or element of an array");
    }

    Map<String, Object> rendered(Object tree, Map<String, Object> limits) {
        try {
            return Values.render("", value(tree), limits);
        } catch (RequestError error) {
            return error.asValue();
        }
    }

    private Object settled(Object item) {
        if (item instanceof Prefix) throw names.unknown(((Prefix) item).text);
        if (item instanceof Optional) return ((Optional<?>) item).orElse(null);
        return item instanceof Place ? ((Place) item).reader.get() : item;
    }

    private Object walk(Map<String, Object> tree) {
        String node = (String) tree.get("node"),
                name = (String) tree.get("name"),
                operator = (String) tree.get("operator");
        switch (node) {
            case "Constant":
                return constant(tree.get("value"), (String) tree.get("type"));
            case "Name":
                Object found = names.find(name);
                return found == null ? new Prefix(name) : found;
            case "MemberAccess":
                return member(walk(Json.map(tree.get("operand"))), name);
            case "Index":
                return index(value(tree.get("operand")), value(tree.get("key")));
            case "Unary":
                return Operators.unary(operator, value(tree.get("operand")));
            case "Conditional":
                return value(tree.get(isTrue(tree.get("condition")) ? "then" : "otherwise"));
            case "Cast":
                String type = (String) Json.map(tree.get("type")).get("name");
                return Operators.cast(type, value(tree.get("operand")));
            case "Query":
                Stream<Object> values = Json.maps(tree.get("arguments")).stream().map(this::value);
                return query(name, values.collect(Collectors.toList()));
            case "Binary":
                if (operator.equals("&&"))
                    return isTrue(tree.get("left")) && isTrue(tree.get("right"));
                if (operator.equals("||"))
                    return isTrue(tree.get("left")) || isTrue(tree.get("right"));
                return Operators.binary(
                        operator, value(tree.get("left")), value(tree.get("right")));
            default:
                String what = "Java has no " + node.toLowerCase();
                throw RequestError.unsupported(what + "; `offset` and `limit` page a container");
        }
    }

    private static Object constant(Object value, String type) {
        switch (type) {
            case "null":
                return null;
            case "bool":
                return !value.equals(0L);
            case "char":
                return (char) (long) value;
            case "int":
            case "unsigned int":
                return (int) (long) value;
            case "float":
                return (float) (double) value;
            default:
                return value;
        }
    }

    private Object member(Object operand, String name) {
        if (operand instanceof Prefix) {
            String whole = ((Prefix) operand).text + "." + name;
            ReferenceType type = names.type(whole);
            return type == null ? new Prefix(whole) : type;
        }
        Object owner = settled(operand);
        if (owner == null) throw RequestError.unreadable("`" + name + "` of null");
        if (owner instanceof ArrayReference && name.equals("length"))
            return ((ArrayReference) owner).length();
        ObjectReference object = owner instanceof ObjectReference ? (ObjectReference) owner : null;
        if (object == null && !(owner instanceof ReferenceType))
            throw RequestError.unreadable("a plain value has no field `" + name + "`");
        ReferenceType type = object == null ? (ReferenceType) owner : object.referenceType();
        Field field = type.fieldByName(name);
        if (field != null) return Place.field(object, field);
        ReferenceType nested = object == null ? names.type(type.name() + "$" + name) : null;
        if (nested == null)
            throw RequestError.unreadable(
                    Mirrors.shortName(type.name()) + " has no field `" + name + "`");
        return nested;
    }

    private static Object index(Object whole, Object key) {
        Contents contents = whole instanceof StringReference ? null : contents(whole);
        if (contents != null && contents.isMap) {
            return Optional.ofNullable(
                    entry(contents, key)
                            .orElseThrow(() -> RequestError.unreadable("there is no such key"))
                            .value);
        }
        long at = Operators.number(key).longValue(), size = size(whole);
        if (at < 0 || at >= size)
            throw RequestError.unreadable("index " + at + " is outside 0 to " + (size - 1));
        if (contents == null) return Mirrors.text((Value) whole).charAt((int) at);
        if (whole instanceof ArrayReference) return Place.element((ArrayReference) whole, (int) at);
        return contents.from((int) at).findFirst().map(x -> x.value);
    }

    private Object query(String name, List<Object> arguments) {
        Object whole = arguments.get(0);
        switch (name) {
            case "size":
                return size(whole);
            case "empty":
                return size(whole) == 0;
            case "at":
                return index(whole, arguments.get(1));
            case "front":
                return index(whole, 0);
            case "back":
                return index(whole, size(whole) - 1);
            case "get":
                return member(whole, "value");
            case "contains":
                if (Mirrors.plain(whole) instanceof String)
                    return ((String) Mirrors.plain(whole))
                            .contains(String.valueOf(Mirrors.plain(arguments.get(1))));
                return entry(contents(whole), arguments.get(1)).isPresent();
            default:
                throw RequestError.unsupported("`" + name + "` is not for Java");
        }
    }

    private static int size(Object whole) {
        Object plain = Mirrors.plain(whole);
        return plain instanceof String ? ((String) plain).length() : contents(whole).size;
    }

    private static Contents contents(Object whole) {
        if (whole == null) throw RequestError.unreadable("it is null");
        Contents contents = Contents.of(whole);
        if (contents == null)
            throw RequestError.unsupported(
                    "it is no array or collection of the JDK's, so only its own code can tell");
        return contents;
    }

    private static Optional<Contents.Entry> entry(Contents contents, Object wanted) {
        Object key = Mirrors.plain(wanted);
        if (contents.withHash != null
                && (key instanceof String
                        || key instanceof Number && ((Number) key).longValue() >= 0)) {
            return contents.withHash
                    .apply(key.hashCode())
                    .filter(x -> Operators.areEqual(x.key, key))
                    .findFirst();
        }
        Optional<Contents.Entry> found =
                contents.from(0)
                        .limit(MAX_SEARCHED)
                        .filter(x -> Operators.areEqual(contents.isMap ? x.key : x.value, key))
                        .findFirst();
        if (found.isEmpty() && contents.size > MAX_SEARCHED)
            throw RequestError.unsupported("it is not among the first " + MAX_SEARCHED);
        return found;
    }
}
