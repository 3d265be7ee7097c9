import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** The frames of a suspended thread. */
final class Frames {
    static final String WITHOUT_G =
            "it was compiled without -g, so locals are missing and arguments have no names";
    static final int WITH_VALUES = 6;

    static int count(ThreadReference thread) {
        try {
            return Invocation.ownFrames(thread, thread.frameCount());
        } catch (IncompatibleThreadStateException
                | ObjectCollectedException
                | IllegalThreadStateException ended) {
            return 0;
        }
    }

    static List<StackFrame> range(ThreadReference thread, int start, int most) {
        int own = count(thread), count = Math.min(most, own - start);
        try {
            return count > 0 ? thread.frames(thread.frameCount() - own + start, count) : List.of();
        } catch (IncompatibleThreadStateException ended) {
            return List.of();
        }
    }

    /** The innermost of the user's own. */
    static int own(List<StackFrame> frames) {
        return IntStream.range(0, frames.size())
                .filter(i -> !Mirrors.isLibrary(frames.get(i).location()))
                .findFirst()
                .orElse(0);
    }

    static boolean hasNames(Method method) {
        try {
            return method.isNative() || method.variables() != null;
        } catch (AbsentInformationException absent) {
            // A method with no variable at all has no table either.
            return method.isStatic()
                    && method.argumentTypeNames().isEmpty()
                    && method.declaringType().methods().stream()
                            .anyMatch(x -> !x.isStatic() && !x.isAbstract() && hasNames(x));
        }
    }

    static List<Object> rendered(Map<String, Value> variables, Map<String, Object> limits) {
        return variables.entrySet().stream()
                .map(x -> Values.render(x.getKey(), x.getValue(), limits))
                .collect(Collectors.toList());
    }

    /** `module` is the class, by which the server finds its file. */
    static Map<String, Object> describe(Location place, int index) {
        int line = Lines.shownLine(place);
        return Json.of(
                "index", index,
                "function", function(place),
                "module", place.declaringType().name(),
                "file", Lines.shownPath(place),
                "line", line > 0 ? line : null,
                "library", Mirrors.isLibrary(place));
    }

    static String function(Location place) {
        return function(place.method());
    }

    static String function(Method method) {
        return Mirrors.shortName(method.declaringType().name()) + "." + method.name();
    }

    /** Of the user's first frames, by their index. */
    static Map<Integer, Map<String, Value>> firstVariables(List<StackFrame> frames, int most) {
        Map<Integer, Map<String, Value>> found = new HashMap<>();
        for (int i = 0; i < frames.size() && found.size() < most; i++) {
            if (!Mirrors.isLibrary(frames.get(i).location()))
                found.put(i, Locals.values(frames.get(i)));
        }
        return found;
    }

    static List<Location> places(List<StackFrame> frames) {
        return frames.stream().map(StackFrame::location).collect(Collectors.toList());
    }

    static List<Map<String, Object>> describe(
            List<Location> places,
            Map<Integer, Map<String, Value>> variables,
            Map<String, Object> limits) {
        List<Map<String, Object>> described = new ArrayList<>();
        for (Location place : places) described.add(describe(place, described.size()));
        variables.forEach(
                (index, values) -> described.get(index).put("variables", rendered(values, limits)));
        return described;
    }

    static List<String> notes(Location place) {
        boolean isBlind = !Mirrors.isLibrary(place) && !hasNames(place.method());
        return isBlind
                ? List.of(Mirrors.shortName(place.declaringType().name()) + ": " + WITHOUT_G)
                : List.of();
    }
}
