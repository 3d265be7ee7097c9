import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;

/** A probe with `changes`: a watchpoint on a field, of one object or of all. */
final class WatchProbe extends Probe {
    /** The length of `putfield` and of `putstatic`. */
    private static final int WRITE_LENGTH = 3;

    private final Set<Field> watched = new HashSet<>();

    WatchProbe(
            VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        super(vm, data, limits, stops);
        String function = (String) data.get("function");
        Sites sites =
                function != null
                        ? new FunctionSites(function, false)
                        : data.get("line") != null ? new LineSites(data) : null;
        breakpoints =
                sites == null
                        ? null
                        : new Breakpoints(
                                this, sites, place -> Breakpoints.plain(place, this::atWhere));
    }

    /** Without `where`, it begins in `frame`, or else at a class's field. */
    @Override
    void bind(Evaluator frame) {
        if (breakpoints != null) {
            breakpoints.pendingWhenBound = "not reached yet";
            breakpoints.bind();
        } else if (!begin(frame, true)) {
            ClassPrepareRequest request = manager.createClassPrepareRequest();
            Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
            onClass(
                    request,
                    event -> {
                        if (begin(new Evaluator(vm), false)) delete(request);
                    });
        }
    }

    private void atWhere(ThreadReference thread) {
        Evaluator frame = evaluatorIn(thread, 0);
        String before = pending;
        try {
            if (when() != null && !frame.isTrue(when()))
                pending = "reached, but `when` has not held there";
            else if (begin(frame, false)) breakpoints.remove();
        } catch (RequestError error) {
            report(thread, 0, Json.of("problem", error.getMessage()));
        }
        if (!pending.equals(before)) announce();
    }

    /** Returns whether the watch is on. */
    private boolean begin(Evaluator frame, boolean isAsked) {
        try {
            Place place = frame.place(data.get("changes"));
            requireWatchable(place);
            Field field = place.field;
            if (place.owner != null) watch(field, place.owner);
            else watchInEveryLoader(field);
            String whose =
                    field.isStatic()
                            ? ""
                            : place.owner == null ? " of every object" : " of one object";
            watching = Mirrors.shortName(field.declaringType().name()) + "." + field.name() + whose;
            pending = "";
            return true;
        } catch (RequestError error) {
            if (isAsked && !error.isUnknownName) throw error;
            pending = error.getMessage();
            return false;
        }
    }

    private static void requireWatchable(Place place) {
        Field field = place.field;
        if (field == null)
            throw RequestError.unsupported(
                    "the JVM watches fields, and neither locals nor elements");
        if (field.isVolatile() && field.declaringType().name().startsWith("java.util.concurrent."))
            throw RequestError.unsupported(
                    "the JVM does not report atomic writes; put a probe where it is set");
        boolean isSet =
                field.isStatic() ? field.declaringType().isInitialized() : place.owner != null;
        if (field.isFinal() && isSet && place.reader.get() instanceof ObjectReference)
            throw RequestError.unsupported(
                    "`" + field.name() + "` is final; watch a field of the object that it holds");
    }

    private void watchInEveryLoader(Field field) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        request.addClassFilter(field.declaringType().name());
        onClass(request, event -> watch(event.referenceType().fieldByName(field.name()), null));
        for (ReferenceType type : vm.classesByName(field.declaringType().name())) {
            if (type.isPrepared()) watch(type.fieldByName(field.name()), null);
        }
    }

    private void watch(Field field, ObjectReference owner) {
        if (field == null || !watched.add(field)) return;
        ModificationWatchpointRequest request = manager.createModificationWatchpointRequest(field);
        if (owner != null) request.addInstanceFilter(owner);
        enable(request, event -> beforeWrite((ModificationWatchpointEvent) event));
    }

    /**
     * The JVM tells before it writes. The hit is one instruction later, where `when` sees the new
     * value.
     */
    private void beforeWrite(ModificationWatchpointEvent event) {
        Value before = event.valueCurrent(), after = event.valueToBe();
        if (Objects.equals(Mirrors.plain(before), Mirrors.plain(after))) return;
        Location place = event.location();
        Map<String, Object> hit =
                Json.of(
                        "before", Values.render("", before, limits),
                        "after", Values.render("", after, limits),
                        "frame", Frames.describe(place, 0));
        // With `where`, the condition has chosen the object, and its names are not those here.
        Runnable reach = () -> reach(event.thread(), 0, breakpoints == null ? when() : null, hit);
        Location next =
                place.method().isNative()
                        ? null
                        : place.method().locationOfCodeIndex(place.codeIndex() + WRITE_LENGTH);
        if (next == null) {
            reach.run();
            return;
        }
        BreakpointRequest once = manager.createBreakpointRequest(next);
        once.addThreadFilter(event.thread());
        enable(
                once,
                written -> {
                    delete(once);
                    reach.run();
                });
    }
}
