import com.sun.jdi.*;

import java.util.*;

/** The stack that an exception has recorded by itself, for one whose first throw was not seen. */
final class StackTraces {
    /**
     * Adds the frames that are gone, without values, and gives the rethrowing one its first line.
     */
    static List<Map<String, Object>> completed(
            List<Map<String, Object>> seen, ObjectReference error, ThreadReference thread) {
        List<Map<String, Object>> recorded = recorded(error, thread), frames = new ArrayList<>();
        int rethrower =
                seen.isEmpty()
                        ? Math.min(recorded.size(), Throw.DEEPEST)
                        : indexOfFirst(seen, recorded);
        if (rethrower < 0) return seen;
        frames.addAll(recorded.subList(0, rethrower));
        frames.addAll(seen);
        if (!seen.isEmpty()) frames.get(rethrower).put("line", recorded.get(rethrower).get("line"));
        for (int index = 0; index < frames.size(); index++) frames.get(index).put("index", index);
        return frames;
    }

    /**
     * A recorded stack lacks the JVM's hidden frames, so calls of one method are counted instead.
     */
    private static int indexOfFirst(
            List<Map<String, Object>> seen, List<Map<String, Object>> recorded) {
        Object function = seen.get(0).get("function");
        long calls = seen.stream().filter(x -> x.get("function").equals(function)).count();
        for (int index = recorded.size() - 1; index >= 0 && seen.size() < Throw.DEEPEST; index--) {
            if (recorded.get(index).get("function").equals(function) && --calls == 0) return index;
        }
        return -1;
    }

    private static List<Map<String, Object>> recorded(
            ObjectReference error, ThreadReference thread) {
        // It is private, so no code of the program's can take its place.
        Method method =
                Mirrors.method(
                        error.virtualMachine(),
                        "java.lang.Throwable",
                        "getOurStackTrace",
                        "()[Ljava/lang/StackTraceElement;");
        List<Map<String, Object>> frames = new ArrayList<>();
        Contents.elements(Events.invoke(thread, error, method), 0)
                .limit(Throw.DEEPEST)
                .forEach(element -> frames.add(describe(element)));
        return frames;
    }

    private static Map<String, Object> describe(Value element) {
        String type = Mirrors.text(Mirrors.field(element, "declaringClass"));
        String file = Mirrors.text(Mirrors.field(element, "fileName"));
        int line = Mirrors.intField(element, "lineNumber");
        return Json.of(
                "function",
                Mirrors.shortName(type) + "." + Mirrors.text(Mirrors.field(element, "methodName")),
                "module",
                type,
                "file",
                file.isEmpty() ? "" : Lines.path(type.replace('.', '/'), file),
                "line",
                line > 0 ? line : null,
                "library",
                Mirrors.isLibrary(type));
    }
}
