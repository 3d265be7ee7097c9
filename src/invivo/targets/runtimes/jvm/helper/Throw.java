import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** The stack of one throw, with the variables of the user's first frames. */
final class Throw {
    static final int DEEPEST = 256;

    final List<Location> places;

    /** Its type and the user's line. */
    final String cause;

    private Map<Integer, Map<String, Value>> variables = Map.of();

    /** The variables with what their objects held at the throw. Null if that was not read. */
    private Map<Integer, List<Object>> snapshot;

    private boolean isCaught;

    /** Whether this is the end of a handler, and the exception's first throw was not seen. */
    boolean isARethrow;

    Throw(ObjectReference error, List<StackFrame> frames) {
        places = Frames.places(frames);
        Location own = places.get(Frames.own(frames));
        cause =
                error.referenceType().name()
                        + " "
                        + own.declaringType().name()
                        + ":"
                        + own.lineNumber();
    }

    /** Reads the variables and all that they show. */
    void readAll(List<StackFrame> frames, Map<String, Object> limits) {
        variables = Frames.firstVariables(frames, Frames.WITH_VALUES);
        snapshot = new HashMap<>();
        variables.forEach((index, values) -> snapshot.put(index, Frames.rendered(values, limits)));
    }

    /**
     * Reads only the variables, and keeps their objects to be read if the throw comes to matter.
     */
    void readVariables(List<StackFrame> frames, boolean isCaught) {
        this.isCaught = isCaught;
        variables = Frames.firstVariables(frames, Frames.WITH_VALUES);
        objects().forEach(ObjectReference::disableCollection);
    }

    void release() {
        if (snapshot == null) objects().forEach(ObjectReference::enableCollection);
    }

    List<Map<String, Object>> frames(Map<String, Object> limits) {
        List<Map<String, Object>> frames =
                Frames.describe(places, snapshot == null ? variables : Map.of(), limits);
        if (snapshot != null)
            snapshot.forEach((index, values) -> frames.get(index).put("variables", values));
        if (!isARethrow && (snapshot != null || !isCaught)) return frames;
        variables.forEach(
                (index, values) -> {
                    if (isARethrow && index == 0
                            || values.values().stream().anyMatch(Throw::canChange))
                        frames.get(index).put("ran_handler", true);
                });
        return frames;
    }

    Stream<String> notes() {
        return variables.keySet().stream()
                .flatMap(index -> Frames.notes(places.get(index)).stream());
    }

    private static boolean canChange(Value value) {
        if (!(value instanceof ObjectReference) || value instanceof StringReference) return false;
        ObjectReference object = (ObjectReference) value;
        if (object.isCollected()) return true;
        if (object instanceof ArrayReference) return ((ArrayReference) object).length() > 0;
        return !Mirrors.isBox(object)
                && !Mirrors.isA(object, "java.lang.Enum")
                && !Spellings.isAValue(object.referenceType());
    }

    private Stream<ObjectReference> objects() {
        return variables.values().stream()
                .flatMap(x -> x.values().stream())
                .filter(x -> x instanceof ObjectReference)
                .map(x -> (ObjectReference) x);
    }
}
