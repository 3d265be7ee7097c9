import com.sun.jdi.*;

/** Java's operators, with its promotions and widths. */
final class Operators {
    static boolean truth(Object item) {
        Object plain = Mirrors.plain(item);
        if (plain instanceof Boolean) return (Boolean) plain;
        throw RequestError.unreadable(plain == null ? "it is null" : "it is no boolean");
    }

    /** After unary promotion: an Integer, a Long, a Float or a Double. */
    static Number number(Object item) {
        Object plain = Mirrors.plain(item);
        if (plain instanceof Character) return (int) (Character) plain;
        if (plain instanceof Byte || plain instanceof Short) return ((Number) plain).intValue();
        if (plain instanceof Number) return (Number) plain;
        throw RequestError.unreadable(plain == null ? "it is null" : "it is no number");
    }

    static boolean isReal(Object plain) {
        return plain instanceof Double || plain instanceof Float;
    }

    static boolean isNumber(Object plain) {
        return plain instanceof Number || plain instanceof Character;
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
            return areSame(first, second) == operator.equals("==");
        if (Mirrors.plain(first) instanceof Boolean && operator.matches("[&|^]")) {
            boolean left = truth(first), right = truth(second);
            if (operator.equals("^")) return left ^ right;
            return operator.equals("&") ? left & right : left | right;
        }
        return arithmetic(operator, number(first), number(second));
    }

    /** A cast to a class changes no value. */
    static Object cast(String type, Object item) {
        switch (type) {
            case "boolean":
                return truth(item);
            case "byte":
                return number(item).byteValue();
            case "short":
                return number(item).shortValue();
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

    /** `==`. A string literal is no object of the program, so it is compared by content. */
    private static boolean areSame(Object first, Object second) {
        if (first instanceof ObjectReference && second instanceof ObjectReference)
            return first.equals(second);
        if (first == null || second == null) {
            // Beside a primitive, a box is unboxed.
            if (!Types.isPrimitive(Types.of(first == null ? second : first)))
                return first == second;
            throw RequestError.unreadable("a primitive is compared with null");
        }
        Object left = Mirrors.plain(first), right = Mirrors.plain(second);
        return isNumber(left) && isNumber(right)
                ? (Boolean) arithmetic("==", number(left), number(right))
                : left.equals(right);
    }

    private static Object arithmetic(String operator, Number left, Number right) {
        if (left instanceof Double || right instanceof Double)
            return real(operator, left.doubleValue(), right.doubleValue());
        if (left instanceof Float || right instanceof Float) {
            // A double has more than twice the digits, so rounding twice gives the float's result.
            Object result = real(operator, left.floatValue(), right.floatValue());
            return result instanceof Double ? (Object) ((Double) result).floatValue() : result;
        }
        if (operator.matches("<<|>>>?")) return shifted(operator, left, right.intValue());
        Object result = whole(operator, left.longValue(), right.longValue());
        boolean isLong = left instanceof Long || right instanceof Long;
        return result instanceof Long && !isLong ? (Object) ((Long) result).intValue() : result;
    }

    private static Object shifted(String operator, Number number, int by) {
        if (number instanceof Long) {
            long bits = number.longValue();
            return operator.equals("<<")
                    ? bits << by
                    : operator.equals(">>") ? bits >> by : bits >>> by;
        }
        int bits = number.intValue();
        return operator.equals("<<")
                ? bits << by
                : operator.equals(">>") ? bits >> by : bits >>> by;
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
                boolean holds = ordered(operator, left == right ? 0 : left < right ? -1 : 1);
                return holds && !Double.isNaN(left) && !Double.isNaN(right);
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
