import com.sun.jdi.*;

import java.util.*;

/** What kotlinc adds to a class, and how to see the source's own names through it. */
final class Kotlin {
    /** Variables whose scope marks the copy of an inline function, and a lambda inside one. */
    static final String INLINED_FUNCTION = "$i$f$", INLINED_LAMBDA = "$i$a$";

    private static final String SHARED = "kotlin.jvm.internal.Ref$";

    static boolean isIn(ReferenceType type) {
        try {
            return type.sourceName().matches(".*\\.kts?");
        } catch (AbsentInformationException absent) {
            return false;
        }
    }

    /** An `internal` function has its module after `$`, and one with a value class a hash. */
    static boolean isCalled(Method method, String name) {
        String own = method.name();
        if (own.equals(name)) return true;
        String suffix = method.isPrivate() ? "-[\\w-]+" : "(-[\\w-]+)?(\\$(?!lambda|default)\\w+)?";
        return own.startsWith(name)
                && own.substring(name.length()).matches(suffix)
                && isIn(method.declaringType());
    }

    /** The class as the source names it, which for a companion object is the class around it. */
    static String withoutCompanion(String className) {
        return className.replaceFirst("\\$Companion$", "");
    }

    static boolean isSuspending(Method method) {
        return method.signature().contains("Lkotlin/coroutines/Continuation;)");
    }

    /**
     * A variable has one `$iv` for each time that it was inlined. Those of the function whose line
     * this is are the ones to show.
     */
    static Map<String, LocalVariable> named(List<LocalVariable> visible, Location place) {
        int depth = 0;
        for (LocalVariable each : visible) {
            if (each.name().startsWith(INLINED_LAMBDA)) depth = timesInlined(each.name());
            else if (each.name().startsWith(INLINED_FUNCTION)
                    && !each.name().equals(INLINED_FUNCTION + place.method().name())) depth++;
        }
        if (!Lines.isInlined(place) || Lines.isInlinedLibrary(place)) depth = 0;
        Map<String, LocalVariable> named = new LinkedHashMap<>();
        for (LocalVariable each : visible) {
            String name = each.name().replaceAll("\\$iv|\\\\.*", "");
            if (timesInlined(each.name()) != depth
                    || name.matches(
                            "\\$(i\\$.*|continuation|completion|result|dirty\\d*|changed\\d*)|<.*"))
                continue;
            boolean isReceiver = name.startsWith("$this$") || name.equals("this_");
            if (!isReceiver) name = name.replaceFirst("^\\$", "");
            else if (place.method().isStatic() || depth > 0) name = "this";
            else name = "this@" + name.replaceFirst("\\$this\\$", "").replaceFirst("_u24.*", "");
            named.put(name, each);
        }
        return named;
    }

    /** A `var` that a lambda has captured lives in an object of its own. */
    static Value unwrapped(Value value) {
        boolean isShared =
                value instanceof ObjectReference && value.type().name().startsWith(SHARED);
        return isShared ? Mirrors.field(value, "element") : value;
    }

    static Place unwrapped(Place place) {
        ObjectReference shared =
                place.typeName.startsWith(SHARED) ? (ObjectReference) place.reader.get() : null;
        return shared == null
                ? place
                : Place.field(shared, shared.referenceType().fieldByName("element"));
    }

    private static int timesInlined(String name) {
        return (name.length() - name.replace("$iv", "").length()) / "$iv".length();
    }
}
