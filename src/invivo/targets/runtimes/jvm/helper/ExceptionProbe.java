import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;

/** A probe with `throws`. Its hit is in the user's innermost frame, wherever the throw is. */
final class ExceptionProbe extends Probe {
    private static final int MOST_REMEMBERED = 256;

    private final String wanted;
    private final Set<ReferenceType> bound = new HashSet<>();

    /** Where the latest exceptions were first thrown, by their ids. */
    private final Map<Long, Location> origins = new LinkedHashMap<>();

    ExceptionProbe(
            VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        super(vm, data, limits, stops);
        wanted = (String) data.get("throws");
    }

    /** The JVM picks the exceptions by their class, so that others do not suspend a thread. */
    @Override
    void bind(Evaluator frame) {
        if (wanted.equals("*")) {
            request(null);
            return;
        }
        pending = "no exception class " + wanted + " has been loaded, so none was thrown";
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        request.addClassFilter("*" + wanted.replaceFirst(".*[.$]", ""));
        onClass(request, event -> bindTo(event.referenceType()));
        vm.allClasses().forEach(this::bindTo);
    }

    private void bindTo(ReferenceType type) {
        if (!Mirrors.isCalled(type.name(), wanted)) return;
        List<String> lineage = Mirrors.lineage(type);
        if (!lineage.contains("java.lang.Throwable")) return;
        pending = "";
        boolean isCovered = lineage.stream().skip(1).anyMatch(x -> Mirrors.isCalled(x, wanted));
        if (!isCovered && bound.add(type)) request(type);
    }

    private void request(ReferenceType type) {
        enable(
                manager.createExceptionRequest(type, true, true),
                event -> atThrow((ExceptionEvent) event));
    }

    private void atThrow(ExceptionEvent event) {
        Location handler = event.catchLocation();
        // `*` leaves out what the JDK throws and catches by itself.
        boolean isInternal =
                Mirrors.isLibrary(event.location())
                        && handler != null
                        && handler.declaringType().name().matches("(java|jdk|sun|com\\.sun)\\..*");
        if (wanted.equals("*") && isInternal) return;
        // The end of a `finally` throws it again, which is no second exception.
        Location origin = origins.putIfAbsent(event.exception().uniqueID(), event.location());
        if (origins.size() > MOST_REMEMBERED) origins.remove(origins.keySet().iterator().next());
        if (origin != null && (!origin.equals(event.location()) || Throwables.isARethrow(origin)))
            return;
        Map<String, Object> thrown =
                Json.of(
                        "thrown", Throwables.type(event.exception()),
                        "message", Throwables.message(event.exception()));
        reach(event.thread(), Frames.own(Frames.range(event.thread(), 0, DEEPEST)), when(), thrown);
    }
}
