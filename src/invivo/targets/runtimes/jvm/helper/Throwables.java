import com.sun.jdi.*;

import java.util.*;

/** What an exception's fields say. */
final class Throwables {
    private static final int LONGEST_MESSAGE = 1000;
    private static final Map<Location, Boolean> RETHROWS = new HashMap<>();

    static String type(ObjectReference error) {
        return Mirrors.shortName(error.referenceType().name());
    }

    static String message(ObjectReference error) {
        String text = Mirrors.text(Mirrors.field(error, "detailMessage"));
        return text.substring(0, Math.min(text.length(), LONGEST_MESSAGE));
    }

    static String summary(ObjectReference error) {
        String message = message(error);
        return type(error) + (message.isEmpty() ? "" : ": " + message);
    }

    static boolean isARethrow(Location place) {
        return !place.method().isNative()
                && RETHROWS.computeIfAbsent(
                        place, x -> new Bytecode(x.method()).isARethrow((int) x.codeIndex()));
    }

    static ObjectReference cause(ObjectReference error) {
        boolean isReflective = Mirrors.isA(error, "java.lang.reflect.InvocationTargetException");
        Value cause = Mirrors.field(error, isReflective ? "target" : "cause");
        return error.equals(cause) ? null : (ObjectReference) cause;
    }
}
