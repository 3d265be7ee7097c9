import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/**
 * The type that javac gives an expression, or null where the class files do not tell. It decides
 * the result of `?:` and which overload is called. Finding it runs none of the program.
 */
final class Typing {
    private final VirtualMachine vm;
    private final Names names;
    private final Evaluator reader;
    private final Map<Object, String> known = new IdentityHashMap<>();

    /** `reader` makes no calls. */
    Typing(VirtualMachine vm, Names names, Evaluator reader) {
        this.vm = vm;
        this.names = names;
        this.reader = reader;
    }

    String of(Object expression) {
        if (!known.containsKey(expression)) known.put(expression, found(Json.map(expression)));
        return known.get(expression);
    }

    /** Section 15.25 of the language specification. Null if the branches are no primitives. */
    String ofConditional(Map<String, Object> tree) {
        String left = of(tree.get("then")), right = of(tree.get("otherwise"));
        if (left == null || right == null) return null;
        if (left.equals(right)) return left;
        if (left.equals(Types.NULL) || right.equals(Types.NULL))
            return Types.boxed(left.equals(Types.NULL) ? right : left);
        String first = Types.unboxed(left), second = Types.unboxed(right);
        if (first.equals(second)) return first;
        if (!Types.isNumeric(first) || !Types.isNumeric(second)) return Types.OBJECT;
        if ((first + second).matches("BS|SB")) return "S";
        if (right.equals("I") && fits(tree.get("otherwise"), first)) return first;
        if (left.equals("I") && fits(tree.get("then"), second)) return second;
        return Types.promoted(first, second);
    }

    private String found(Map<String, Object> tree) {
        try {
            String declared = declared(tree);
            if (declared != null) return declared;
            Object value = reader.value(tree);
            return value instanceof ReferenceType ? ((Type) value).signature() : Types.of(value);
        } catch (RequestError unknown) {
            return null;
        }
    }

    private String declared(Map<String, Object> tree) {
        switch ((String) tree.get("node")) {
            case "Name":
            case "MemberAccess":
                return variable(tree);
            case "Index":
                String whole = of(tree.get("operand"));
                return whole == null ? null : Types.element(whole);
            case "Unary":
                String operand = unboxed(tree.get("operand"));
                return operand == null || operand.equals("Z")
                        ? operand
                        : Types.promoted(operand, "I");
            case "Binary":
                return binary(tree);
            case "Conditional":
                return ofConditional(tree);
            case "Cast":
                String name = Evaluator.castType(tree);
                if (Types.isPrimitive(Types.named(name))) return Types.named(name);
                ReferenceType type = names.type(name);
                return type == null ? null : type.signature();
            case "Call":
                return call(tree);
            default:
                return null;
        }
    }

    private String unboxed(Object tree) {
        String type = of(tree);
        return type == null ? null : Types.unboxed(type);
    }

    private String variable(Map<String, Object> tree) {
        try {
            return reader.place(tree).declaredType;
        } catch (RequestError unreachable) {
            // As in `node == null ? 0 : node.weight`.
            String owner = tree.containsKey("operand") ? of(tree.get("operand")) : null;
            if (owner == null) return null;
            if (owner.startsWith("[")) return "I";
            return loaded(owner)
                    .map(x -> x.fieldByName((String) tree.get("name")))
                    .map(x -> Types.declared(x.genericSignature(), x.signature()))
                    .orElse(null);
        }
    }

    private String binary(Map<String, Object> tree) {
        String operator = (String) tree.get("operator");
        if (operator.matches("[=!<>]=|[<>]|&&|\\|\\||instanceof")) return "Z";
        String left = unboxed(tree.get("left")), right = unboxed(tree.get("right"));
        if (Types.STRING.equals(left) || Types.STRING.equals(right)) return Types.STRING;
        if (left == null || right == null) return null;
        if (left.equals("Z")) return left;
        return Types.promoted(left, operator.matches("<<|>>>?") ? "I" : right);
    }

    private String call(Map<String, Object> tree) {
        String name = (String) tree.get("name");
        Object receiver = tree.get("receiver");
        List<ReferenceType> owners = names.enclosingTypes();
        if (receiver != null) {
            String type = of(receiver);
            if (type == null) return null;
            if (name.equals("get") && Types.element(type) != null) return Types.element(type);
            owners = loaded(type).stream().collect(Collectors.toList());
        }
        List<String> arguments = new ArrayList<>();
        Json.maps(tree.get("arguments")).forEach(each -> arguments.add(of(each)));
        if (arguments.contains(null)) return null;
        for (ReferenceType owner : owners) {
            Method method = new Overloads(vm, owner, name).chosenFor(arguments);
            if (method == null) continue;
            String signature =
                    method.genericSignature() == null
                            ? method.signature()
                            : method.genericSignature();
            return Types.known(signature.replaceAll(".*\\)|\\^.*", ""));
        }
        return null;
    }

    private Optional<ReferenceType> loaded(String type) {
        return vm.classesByName(Types.name(type)).stream()
                .filter(ReferenceType::isPrepared)
                .findFirst();
    }

    /** Whether it is a constant that a `byte`, `short` or `char` can hold. */
    private boolean fits(Object tree, String narrow) {
        try {
            if (!narrow.matches("[BSC]") || !isConstant(Json.map(tree))) return false;
            Number value = Operators.number(reader.value(tree));
            return Operators.number(Operators.cast(Types.name(narrow), value)).equals(value);
        } catch (RequestError notANumber) {
            return false;
        }
    }

    private boolean isConstant(Map<String, Object> tree) {
        switch ((String) tree.get("node")) {
            case "Name":
            case "MemberAccess":
                Field field = reader.place(tree).field;
                return field != null
                        && field.isStatic()
                        && field.isFinal()
                        && Types.isPrimitive(field.signature());
            case "Index":
            case "Call":
                return false;
            default:
                return Evaluator.operandsOf(tree).allMatch(this::isConstant);
        }
    }
}
