import java.util.Objects;

/** Java's operators, with its widths. `==` compares strings and boxes by their contents. */
final class Operators {
    static boolean truth(Object item) {
        Object plain = Mirrors.plain(item);
        if (plain instanceof Boolean) return (Boolean) plain;
        throw RequestError.unreadable("it is no boolean");
    }

    static Number number(Object item) {
        Object plain = Mirrors.plain(item);
        if (plain instanceof Character) return (int) (Character) plain;
        if (plain instanceof Number) return (Number) plain;
        throw RequestError.unreadable(plain == null ? "it is null" : "it is no number");
    }

    static boolean areEqual(Object first, Object second) {
        Object left = Mirrors.plain(first), right = Mirrors.plain(second);
        return isNumber(left) && isNumber(right)
                ? (Boolean) arithmetic("==", number(left), number(right))
                : Objects.equals(left, right);
    }

    static Object unary(String operator, Object operand) {
        switch (operator) {
            case "!":
                return !truth(operand);
            case "+":
                return number(operand);
            case "-":
                return arithmetic("*", number(operand), -1);
            case "~":
                return arithmetic("^", number(operand), -1);
            default:
                throw RequestError.unsupported("Java has no `" + operator + "` before a value");
        }
    }

    static Object binary(String operator, Object first, Object second) {
        if (operator.equals("==") || operator.equals("!="))
            return areEqual(first, second) == operator.equals("==");
        Object left = Mirrors.plain(first), right = Mirrors.plain(second);
        boolean hasText = left instanceof String || right instanceof String;
        if (hasText
                && operator.equals("+")
                && !(left instanceof com.sun.jdi.Mirror || right instanceof com.sun.jdi.Mirror))
            return "" + left + right;
        return arithmetic(operator, number(left), number(right));
    }

    /** A cast to a class changes nothing, since fields go by what the object really is. */
    static Object cast(String type, Object item) {
        switch (type) {
            case "byte":
                return (int) number(item).byteValue();
            case "short":
                return (int) number(item).shortValue();
            case "char":
                return (char) number(item).intValue();
            case "int":
                return number(item).intValue();
            case "long":
                return number(item).longValue();
            case "float":
                return number(item).floatValue();
            case "double":
                return number(item).doubleValue();
            default:
                return item;
        }
    }

    static boolean isReal(Object plain) {
        return plain instanceof Double || plain instanceof Float;
    }

    private static boolean isNumber(Object plain) {
        return plain instanceof Number || plain instanceof Character;
    }

    private static Object arithmetic(String operator, Number left, Number right) {
        if (isReal(left) || isReal(right)) {
            Object result = real(operator, left.doubleValue(), right.doubleValue());
            boolean isFloat =
                    result instanceof Double
                            && !(left instanceof Double || right instanceof Double);
            return isFloat ? (Object) ((Double) result).floatValue() : result;
        }
        boolean isShift = operator.equals("<<") || operator.equals(">>");
        boolean isLong = left instanceof Long || right instanceof Long && !isShift;
        long second = isShift && !isLong ? right.longValue() & 31 : right.longValue();
        Object result = whole(operator, left.longValue(), second);
        return result instanceof Long && !isLong ? (Object) ((Long) result).intValue() : result;
    }

    private static Object real(String operator, double left, double right) {
        switch (operator) {
            case "+":
                return left + right;
            case "-":
                return left - right;
            case "*":
                return left * right;
            case "/":
                return left / right;
            case "%":
                return left % right;
            default:
                return (left <= right || left > right)
                        && ordered(operator, left == right ? 0 : left < right ? -1 : 1);
        }
    }

    private static Object whole(String operator, long left, long right) {
        if (right == 0 && (operator.equals("/") || operator.equals("%")))
            throw RequestError.unreadable("division by zero");
        switch (operator) {
            case "+":
                return left + right;
            case "-":
                return left - right;
            case "*":
                return left * right;
            case "/":
                return left / right;
            case "%":
                return left % right;
            case "&":
                return left & right;
            case "|":
                return left | right;
            case "^":
                return left ^ right;
            case "<<":
                return left << right;
            case ">>":
                return left >> right;
            default:
                return ordered(operator, Long.compare(left, right));
        }
    }

    private static boolean ordered(String operator, int order) {
        switch (operator) {
            case "==":
                return order == 0;
            case "<":
                return order < 0;
            case "<=":
                return order <= 0;
            case ">":
                return order > 0;
            case ">=":
                return order >= 0;
            default:
                throw RequestError.unreadable("`" + operator + "` needs whole numbers");
        }
    }
}
