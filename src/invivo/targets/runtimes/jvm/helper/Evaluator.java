import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** Walks invivo's expression tree over mirrors. A result is a mirror, a class or a plain value. */
final class Evaluator {
    /** The start of a qualified name. */
    private static final class Prefix {
        final String text;

        Prefix(String text) {
            this.text = text;
        }
    }

    private final VirtualMachine vm;
    private final Names names;

    /** Null unless the program's code may run. */
    private final MethodCalls calls;

    private Typing typing;

    /** With no frame, for static fields. */
    Evaluator(VirtualMachine vm) {
        this(vm, new Names(vm, null), null);
    }

    Evaluator(VirtualMachine vm, Locals locals) {
        this(vm, new Names(vm, locals), null);
    }

    Evaluator(VirtualMachine vm, Names names, MethodCalls calls) {
        this.vm = vm;
        this.names = names;
        this.calls = calls;
    }

    static String castType(Map<String, Object> tree) {
        return (String) Json.map(tree.get("type")).get("name");
    }

    static Stream<Map<String, Object>> operandsOf(Map<String, Object> tree) {
        return tree.entrySet().stream()
                .filter(x -> !x.getKey().matches("type|listed"))
                .map(Map.Entry::getValue)
                .flatMap(x -> x instanceof List ? ((List<?>) x).stream() : Stream.of(x))
                .filter(x -> x instanceof Map)
                .map(Json::map);
    }

    /** The names with which the operands of an expression begin. */
    static Stream<String> namesIn(Map<String, Object> tree) {
        if (tree == null) return Stream.empty();
        if (tree.get("node").equals("Name")) return Stream.of((String) tree.get("name"));
        return operandsOf(tree).flatMap(Evaluator::namesIn);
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

    private Typing typing() {
        if (typing == null)
            typing =
                    calls == null
                            ? new Typing(vm, names, this)
                            : new Evaluator(vm, names, null).typing();
        return typing;
    }

    private Object settled(Object item) {
        if (item instanceof Prefix) {
            String name = ((Prefix) item).text;
            ReferenceType loaded = calls == null ? null : calls.load(name);
            if (loaded == null) throw names.unknown(name);
            return loaded;
        }
        return item instanceof Place ? ((Place) item).reader.get() : item;
    }

    private Object walk(Map<String, Object> tree) {
        String node = (String) tree.get("node"), name = (String) tree.get("name");
        switch (node) {
            case "Constant":
                return constant(tree.get("value"), (String) tree.get("type"));
            case "Name":
                Object found = names.find(name);
                return found == null ? new Prefix(name) : found;
            case "MemberAccess":
                return member(Json.map(tree.get("operand")), name);
            case "Index":
                return Queries.subscript(value(tree.get("operand")), value(tree.get("key")));
            case "Unary":
                return Operators.unary((String) tree.get("operator"), value(tree.get("operand")));
            case "Conditional":
                Object chosen =
                        value(tree.get(isTrue(tree.get("condition")) ? "then" : "otherwise"));
                String type = typing().ofConditional(tree);
                return type == null ? chosen : Operators.cast(Types.name(type), chosen);
            case "Cast":
                return cast(castType(tree), value(tree.get("operand")));
            case "Call":
                return call(tree, name);
            case "Binary":
                return binary((String) tree.get("operator"), tree.get("left"), tree.get("right"));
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

    private Object binary(String operator, Object left, Object right) {
        if (operator.equals("&&")) return isTrue(left) && isTrue(right);
        if (operator.equals("||")) return isTrue(left) || isTrue(right);
        if (operator.equals("instanceof")) return isInstance(value(left), dotted(Json.map(right)));
        Object first = value(left), second = value(right);
        if (operator.equals("+") && (isText(left, first) || isText(right, second)))
            return text(first) + text(second);
        if (operator.matches("[=!]=")
                && names.isKotlin()
                && first instanceof ObjectReference
                && second instanceof ObjectReference) {
            Object equal =
                    calls == null
                            ? Equality.equal(first, second)
                            : calls.call(
                                    first,
                                    Types.OBJECT,
                                    "equals",
                                    List.of(second),
                                    List.of(Types.OBJECT));
            return Operators.truth(equal) == operator.equals("==");
        }
        return Operators.binary(operator, first, second);
    }

    private boolean isText(Object tree, Object value) {
        return value == null
                ? Types.STRING.equals(typing().of(tree))
                : Types.of(value).equals(Types.STRING);
    }

    private String text(Object item) {
        Object plain = Mirrors.plain(item);
        if (!(plain instanceof Mirror)) return String.valueOf(plain);
        if (calls != null) return text(calls.call(item, null, "toString", List.of(), List.of()));
        if (Mirrors.isA(item, "java.lang.Enum") && !Mirrors.overrides(item, "toString"))
            return Mirrors.text(Mirrors.field((Value) item, "name"));
        throw RequestError.needsCalls("only its `toString` can make it text");
    }

    private static String dotted(Map<String, Object> tree) {
        if (tree.get("node").equals("Name")) return (String) tree.get("name");
        if (!tree.get("node").equals("MemberAccess"))
            throw RequestError.unreadable("`instanceof` needs the name of a class");
        return dotted(Json.map(tree.get("operand"))) + "." + tree.get("name");
    }

    private boolean isInstance(Object item, String className) {
        if (item == null) return false;
        if (className.matches("(java\\.lang\\.)?Object")) return true;
        Stream<ReferenceType> types =
                item instanceof ObjectReference
                        ? Stream.of(((ObjectReference) item).referenceType())
                        : vm.classesByName(Types.name(Types.boxed(Types.of(item)))).stream();
        return types.flatMap(x -> Types.supertypes(x).stream())
                .anyMatch(x -> Mirrors.isCalled(x.name(), className));
    }

    private Object cast(String type, Object item) {
        if (item == null || Types.isPrimitive(Types.named(type)) || isInstance(item, type))
            return Operators.cast(type, item);
        String actual = Mirrors.shortName(Types.name(Types.of(item)));
        throw RequestError.unreadable("its type is " + actual + ", which is no " + type);
    }

    private Object member(Map<String, Object> tree, String name) {
        Object operand = walk(tree);
        if (operand instanceof Prefix) {
            String prefix = ((Prefix) operand).text;
            ReferenceType type = names.type(prefix + "." + name);
            if (type != null) return type;
            operand = calls == null ? null : calls.load(prefix);
            if (operand == null) return new Prefix(prefix + "." + name);
        }
        Object owner = settled(operand);
        if (owner == null) throw RequestError.unreadable("`" + name + "` of null");
        if (owner instanceof ArrayReference && name.equals("length"))
            return ((ArrayReference) owner).length();
        ObjectReference object = owner instanceof ObjectReference ? (ObjectReference) owner : null;
        if (object == null && !(owner instanceof ReferenceType))
            throw RequestError.unreadable("a plain value has no field `" + name + "`");
        ReferenceType type = object == null ? (ReferenceType) owner : object.referenceType();
        String declared = tree.get("node").equals("Cast") ? castType(tree) : "";
        if (operand instanceof Place) declared = ((Place) operand).typeName;
        Field field = Mirrors.fieldAs(type, declared, name);
        if (field != null) return Place.field(object, field);
        if (object != null)
            throw RequestError.unreadable(
                    Mirrors.shortName(type.name()) + " has no field `" + name + "`");
        ReferenceType nested = names.type(type.name() + "$" + name);
        return nested == null ? new Prefix(type.name() + "." + name) : nested;
    }

    private Object call(Map<String, Object> tree, String name) {
        Object receiver = tree.get("receiver") == null ? null : value(tree.get("receiver"));
        if (tree.get("receiver") != null && receiver == null)
            throw RequestError.unreadable("`" + name + "` of null");
        List<Map<String, Object>> trees = Json.maps(tree.get("arguments"));
        List<Object> arguments = new ArrayList<>();
        for (Object each : trees) arguments.add(value(each));
        try {
            // It is answered from memory where that is sure to give the method's result.
            if (tree.get("listed") != null) return Queries.answer(receiver, name, arguments);
        } catch (RequestError error) {
            if (calls == null || !error.code.equals("unsupported")) throw error;
        }
        List<String> types = trees.stream().map(typing()::of).collect(Collectors.toList());
        String receiverType = receiver == null ? null : typing().of(tree.get("receiver"));
        return calls.call(receiver, receiverType, name, arguments, types);
    }
}
