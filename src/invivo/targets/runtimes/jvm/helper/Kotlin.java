import com.sun.jdi.*;
import com.sun.jdi.request.*;

import java.util.*;

/** What kotlinc adds to a class, and how to see the source's own names through it. */
final class Kotlin {
    /** Variables whose scope marks the copy of an inline function, and a lambda inside one. */
    private static final String INLINED_FUNCTION = "$i$f$", INLINED_LAMBDA = "$i$a$";

    private static final String CONTINUATION = "$continuation";
    private static final String SHARED = "kotlin.jvm.internal.Ref$";

    static boolean isIn(ReferenceType type) {
        try {
            return type.sourceName().matches(".*\\.kts?");
        } catch (AbsentInformationException absent) {
            return false;
        }
    }

    /**
     * For the user's Kotlin classes, since a function can be in one that the source does not name.
     */
    static ClassPrepareRequest classRequest(EventRequestManager manager) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
        request.addSourceNameFilter("*.kt");
        return request;
    }

    /** An `internal` function has its module after `$`, and one with a value class a hash. */
    static String nameInSource(Method method) {
        String name = method.name();
        if (name.indexOf('$') < 0 && name.indexOf('-') < 0 || !isIn(method.declaringType()))
            return name;
        name = name.replaceFirst("-(impl|[\\w-]{7})(?=$|\\$)", "");
        return method.isPrivate() || method.isSynthetic()
                ? name
                : name.replaceFirst("(?<=.)\\$(?!lambda)\\w+$", "");
    }

    static boolean isCalled(Method method, String name) {
        return method.name().equals(name)
                || method.name().startsWith(name) && nameInSource(method).equals(name);
    }

    /** What can stand before the name of a class's function. */
    static List<String> ownersInSource(ReferenceType type) {
        return isIn(type) ? ownersInSource(type.name()) : List.of(type.name());
    }

    /** For a companion object that is its class too, and for a file's class its package. */
    static List<String> ownersInSource(String className) {
        return List.of(className, className.replaceFirst("\\$Companion$|\\.[^.$]*$", ""));
    }

    /** What `@JvmOverloads` and `@JvmStatic` add would make two calls of one. */
    static boolean onlyForwards(Method method) {
        if (!isIn(method.declaringType())) return false;
        List<Location> lines = Lines.of(method);
        if (lines.isEmpty()) return true;
        Bytecode code = new Bytecode(method);
        return method.isStatic()
                && code.opcode(0) == Bytecode.GET_STATIC
                && lines.get(0).codeIndex() == code.starts.last();
    }

    static boolean isInline(Method method) {
        return isIn(method.declaringType()) && !markers(nameInSource(method), method).isEmpty();
    }

    /** Where each copy of an inline function begins in a method. */
    static List<Location> copiesOf(String function, Method method) {
        List<Location> starts = new ArrayList<>();
        for (LocalVariable marker : markers(function, method)) {
            Lines.of(method).stream()
                    .filter(x -> Locals.visibleAt(x).contains(marker))
                    .findFirst()
                    .filter(
                            x ->
                                    Lines.isInlined(x)
                                            && new Bytecode(method)
                                                    .followsAnIntStore((int) x.codeIndex()))
                    .ifPresent(starts::add);
        }
        return starts;
    }

    static boolean areInOneCopy(Location first, Location second) {
        List<LocalVariable> before = Locals.visibleAt(first);
        return before != null
                && before.stream()
                        .filter(x -> x.name().startsWith(INLINED_FUNCTION))
                        .allMatch(Locals.visibleAt(second)::contains);
    }

    /** Where a call begins. A `suspend` function is entered again each time that it resumes. */
    static Location start(Method method) {
        List<Integer> states = states(method);
        if (states.isEmpty()) return method.location();
        return Lines.of(method).stream()
                .filter(x -> x.codeIndex() >= states.get(0))
                .findFirst()
                .orElse(method.location());
    }

    static List<Integer> resumptions(Method method) {
        List<Integer> states = states(method);
        return states.isEmpty() ? states : states.subList(1, states.size());
    }

    /**
     * The object that stands for the call of the thread's innermost `suspend` function, or null.
     */
    static Value continuation(ThreadReference thread) {
        StackFrame frame = Frames.range(thread, 0, 1).get(0);
        List<LocalVariable> visible = Locals.visibleAt(frame.location());
        for (LocalVariable each : visible == null ? List.<LocalVariable>of() : visible) {
            if (each.name().equals(CONTINUATION)) return frame.getValue(each);
        }
        return null;
    }

    static boolean meansSuspended(Value result) {
        return result instanceof ObjectReference
                && result.type().name().endsWith(".CoroutineSingletons");
    }

    private static List<Integer> states(Method method) {
        boolean isAMachine =
                method.signature().contains("Lkotlin/coroutines/Continuation;)")
                        && !variables(method, CONTINUATION).isEmpty();
        return isAMachine ? new Bytecode(method).firstSwitch() : List.of();
    }

    private static List<LocalVariable> markers(String function, Method method) {
        return variables(method, INLINED_FUNCTION + function);
    }

    private static List<LocalVariable> variables(Method method, String name) {
        try {
            return Mirrors.hasOwnCode(method) ? method.variablesByName(name) : List.of();
        } catch (AbsentInformationException absent) {
            return List.of();
        }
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
