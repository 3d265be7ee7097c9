import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

/** One probe: its requests, its state, and the rule for whether reaching it counts. */
abstract class Probe {
    /** The user's frames are looked for among this many. */
    static final int DEEPEST = 512;

    final VirtualMachine vm;
    final EventRequestManager manager;
    final Map<String, Object> data;
    final Map<String, Object> limits;
    String pending = "";
    String watching = "";

    /** Those of its `where`. Null without one. */
    Breakpoints breakpoints;

    private final Stops stops;
    private final Set<EventRequest> requests = new HashSet<>();
    private int count;

    Probe(VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        this.vm = vm;
        this.data = data;
        this.limits = limits;
        this.stops = stops;
        manager = vm.eventRequestManager();
    }

    static Probe of(
            VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        if (!data.get("throws").equals("")) return new ExceptionProbe(vm, data, limits, stops);
        if (data.get("changes") != null) return new WatchProbe(vm, data, limits, stops);
        if (data.get("line") != null) return new LineProbe(vm, data, limits, stops);
        return new FunctionProbe(vm, data, limits, stops);
    }

    /** `frame` is that of the stop, if there is one. */
    void bind(Evaluator frame) {
        breakpoints.bind();
    }

    Collection<Location> places() {
        return breakpoints == null ? List.of() : breakpoints.places();
    }

    void remove() {
        if (breakpoints != null) breakpoints.remove();
        manager.deleteEventRequests(new ArrayList<>(requests));
    }

    Map<String, Object> placement() {
        List<Object> places =
                places().stream()
                        .map(x -> Frames.describe(x, 0))
                        .distinct()
                        .collect(Collectors.toList());
        return Json.of(
                "id", data.get("id"),
                "places", places,
                "pending", pending,
                "watching", watching,
                "count", count);
    }

    EventRequest enable(EventRequest request, Consumer<Event> handler) {
        requests.add(request);
        Events.enable(request, handler);
        return request;
    }

    void delete(EventRequest request) {
        requests.remove(request);
        manager.deleteEventRequest(request);
    }

    /** The server is told if a class changes the probe's state, as the program may not end well. */
    void onClass(ClassPrepareRequest request, Consumer<ClassPrepareEvent> handler) {
        enable(
                request,
                event -> {
                    Map<String, Object> before = placement();
                    handler.accept((ClassPrepareEvent) event);
                    if (!placement().equals(before)) announce();
                });
    }

    void announce() {
        Main.send(Json.of("event", "placements", "placements", List.of(placement())));
    }

    Evaluator evaluatorIn(ThreadReference thread, int index) {
        return new Evaluator(vm, Locals.of(Frames.range(thread, index, 1).get(0), index));
    }

    /**
     * A thread has reached the probe in the frame with this index. `hit` has what else is known.
     */
    void reach(
            ThreadReference thread, int index, Map<String, Object> when, Map<String, Object> hit) {
        Evaluator evaluator = evaluatorIn(thread, index);
        if (!acts(() -> when == null || evaluator.isTrue(when), hit)) return;
        List<Object> values = new ArrayList<>();
        if (showsVariables())
            values = Frames.rendered(Locals.values(Frames.range(thread, index, 1).get(0)), limits);
        for (Object tree : Json.maps(data.get("show")))
            values.add(evaluator.rendered(tree, limits));
        report(thread, index, Json.with(hit, "values", values));
    }

    /**
     * The hit rule of `control/hits.py`: counts a hit if the condition holds, and returns whether
     * the probe acts. A condition that cannot be evaluated acts, and is the hit's `problem`.
     */
    boolean acts(BooleanSupplier condition, Map<String, Object> hit) {
        try {
            return condition.getAsBoolean() && ++count >= (Long) data.get("hits");
        } catch (RequestError error) {
            hit.put("problem", error.getMessage());
            return true;
        }
    }

    void report(ThreadReference thread, int index, Map<String, Object> hit) {
        hit.putIfAbsent(
                "frame", Frames.describe(Frames.range(thread, index, 1).get(0).location(), index));
        hit.computeIfAbsent("callers", none -> callers(thread, index));
        Json.with(hit, "probe", data.get("id"), "number", count, "thread", Threads.id(thread));
        stops.hit(thread, hit, data.get("stop").equals(true) || hit.containsKey("problem"));
    }

    List<Object> callers(ThreadReference thread, int index) {
        int most = Json.number(data.get("callers"));
        List<Object> callers = new ArrayList<>();
        for (StackFrame frame : Frames.range(thread, index + 1, most == 0 ? 0 : DEEPEST)) {
            index++;
            if (callers.size() == most) break;
            if (!Mirrors.isLibrary(frame.location()) && !frame.location().method().isBridge())
                callers.add(Frames.describe(frame.location(), index));
        }
        return callers;
    }

    boolean showsVariables() {
        return (data.get("line") != null || data.get("function") != null)
                && Json.maps(data.get("show")).isEmpty()
                && data.get("stop").equals(false)
                && data.get("changes") == null;
    }

    Map<String, Object> when() {
        return Json.map(data.get("when"));
    }
}
