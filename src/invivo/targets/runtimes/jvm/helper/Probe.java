import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

/** One probe: where it is bound, as classes are loaded, and whether reaching it counts. */
final class Probe {
    /** A declaration and its annotations can be this far above a method's first statement. */
    private static final int HEADING_LINES = 2;

    private final VirtualMachine vm;
    private final EventRequestManager manager;
    private final Map<String, Object> data;
    private final Map<String, Object> limits;
    private final BiConsumer<ThreadReference, Map<String, Object>> onHit;
    private final Set<EventRequest> requests = new HashSet<>();
    private final Map<Location, EventRequest> breakpoints = new LinkedHashMap<>();
    private final Set<ReferenceType> seen = new HashSet<>();
    private final String function;
    private final Map<String, Object> line;
    private String pending = "";
    private String watching = "";
    private int count;

    Probe(
            VirtualMachine vm,
            Map<String, Object> data,
            Map<String, Object> limits,
            BiConsumer<ThreadReference, Map<String, Object>> onHit) {
        this.vm = vm;
        this.data = data;
        this.limits = limits;
        this.onHit = onHit;
        manager = vm.eventRequestManager();
        function = (String) data.get("function");
        line = Json.map(data.get("line"));
    }

    /** A watch with no `where` begins in `frame`, or without one at a class's field. */
    void bind(Evaluator frame) {
        if (!data.get("throws").equals("")) {
            enable(
                    manager.createExceptionRequest(null, true, true),
                    event -> atThrow((ExceptionEvent) event));
        } else if (line != null || function != null) {
            pending = "no class with it is loaded yet";
            onEachClass(this::bindIn);
            vm.allClasses().stream().filter(this::mayHoldIt).forEach(this::bindIn);
        } else if (!watch(frame, true)) {
            onEachClass(type -> watch(new Evaluator(vm), false));
        }
    }

    void remove() {
        manager.deleteEventRequests(new ArrayList<>(requests));
    }

    Map<String, Object> placement() {
        List<Object> places =
                breakpoints.keySet().stream()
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

    private EventRequest enable(EventRequest request, Consumer<Event> handler) {
        requests.add(request);
        Events.enable(request, handler);
        return request;
    }

    private String owner() {
        return function == null
                ? ""
                : function.substring(0, Math.max(function.lastIndexOf('.'), 0));
    }

    private String fileName() {
        return ((String) line.get("name")).replaceFirst(".*/", "");
    }

    private String className() {
        return fileName().replaceFirst("\\.\\w+$", "");
    }

    private void onEachClass(Consumer<ReferenceType> handler) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        if (!owner().isEmpty()) request.addClassFilter("*" + owner().replaceFirst(".*[.$]", ""));
        else if (line != null && !isInTheJdk())
            List.of("java.*", "jdk.*", "sun.*", "com.sun.*")
                    .forEach(request::addClassExclusionFilter);
        else if (line == null)
            Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
        enable(
                request,
                event -> {
                    Map<String, Object> before = placement();
                    handler.accept(((ClassPrepareEvent) event).referenceType());
                    if (!placement().equals(before))
                        Main.send(
                                Json.of("event", "placements", "placements", List.of(placement())));
                });
    }

    private boolean isInTheJdk() {
        return ((String) line.get("name")).matches("(java|jdk|sun)/.*");
    }

    /** Asking every class of the JDK for its file would take seconds. */
    private boolean mayHoldIt(ReferenceType type) {
        String outer = type.name().replaceFirst("\\$.*", "");
        boolean isNamed = line != null && Mirrors.isCalled(outer, className());
        return !(type instanceof ArrayType)
                && (isNamed
                        || !Mirrors.isLibrary(type)
                        || !owner().isEmpty() && Mirrors.isCalled(type.name(), owner()));
    }

    private void bindIn(ReferenceType type) {
        if (!type.isPrepared() || type.name().contains("$$Lambda") || !seen.add(type)) return;
        try {
            for (Location place : line == null ? functionsIn(type) : linesIn(type)) {
                pending =
                        data.get("changes") == null || !watching.isEmpty() ? "" : "not reached yet";
                EventRequest request = manager.createBreakpointRequest(place);
                breakpoints.put(place, enable(request, event -> atPlace((BreakpointEvent) event)));
            }
        } catch (AbsentInformationException absent) {
            if (breakpoints.isEmpty() && line != null && Mirrors.isCalled(type.name(), className()))
                pending = type.name() + " was compiled without line numbers; use javac -g";
        }
    }

    private List<Location> functionsIn(ReferenceType type) {
        if (!owner().isEmpty() && !Mirrors.isCalled(type.name(), owner())) return List.of();
        String name = function.substring(function.lastIndexOf('.') + 1);
        return type.methods().stream()
                .filter(x -> x.name().equals(name) && Mirrors.hasOwnCode(x))
                .map(Method::location)
                .collect(Collectors.toList());
    }

    /**
     * A line with no code binds to the next in its method, until a class with a nearer one loads.
     */
    private List<Location> linesIn(ReferenceType type) throws AbsentInformationException {
        String path = "/" + type.sourcePaths(null).get(0), name = "/" + line.get("name");
        if (!path.endsWith(name)
                && !name.endsWith(path)
                && !(name.endsWith("/" + type.sourceName())
                        && line.get("is_a_script").equals(true))) return List.of();
        int wanted = Json.number(line.get("line"));
        List<Location> found = new ArrayList<>();
        for (Method method : type.methods()) {
            List<Location> lines = method.isBridge() ? List.of() : method.allLineLocations();
            if (lines.stream().anyMatch(x -> x.lineNumber() <= wanted + HEADING_LINES)) {
                lines.stream()
                        .filter(x -> x.lineNumber() >= wanted)
                        .min(Comparator.comparing(Location::lineNumber))
                        .ifPresent(found::add);
            }
        }
        int nearest =
                Stream.concat(found.stream(), breakpoints.keySet().stream())
                        .mapToInt(Location::lineNumber)
                        .min()
                        .orElse(0);
        if (nearest == 0)
            pending = "no loaded class of " + fileName() + " has code at line " + wanted;
        for (Location place : new ArrayList<>(breakpoints.keySet())) {
            if (place.lineNumber() > nearest) manager.deleteEventRequest(breakpoints.remove(place));
        }
        found.removeIf(x -> x.lineNumber() > nearest);
        return found;
    }

    private void atPlace(BreakpointEvent event) {
        if (data.get("changes") == null) reach(event.thread(), 0, null, Json.of());
        else
            watch(
                    new Evaluator(vm, Locals.of(Frames.range(event.thread(), 0, 1).get(0), 0)),
                    false);
    }

    /** Returns whether the watch is on. */
    private boolean watch(Evaluator frame, boolean isAsked) {
        if (!watching.isEmpty()) return true;
        try {
            Place place = frame.place(data.get("changes"));
            if (place.field == null)
                throw RequestError.unsupported(
                        "the JVM watches fields, and neither locals nor elements");
            ModificationWatchpointRequest request =
                    manager.createModificationWatchpointRequest(place.field);
            if (place.owner != null) request.addInstanceFilter(place.owner);
            enable(request, event -> beforeWrite((ModificationWatchpointEvent) event));
            String whose =
                    place.field.isStatic()
                            ? ""
                            : place.owner == null ? " of every object" : " of one object";
            String type = Mirrors.shortName(place.field.declaringType().name());
            watching = type + "." + place.field.name() + whose;
            pending = "";
        } catch (RequestError error) {
            if (isAsked && !error.isUnknownName) throw error;
            pending = error.getMessage();
        }
        return !watching.isEmpty();
    }

    /**
     * The JVM tells before it writes. The hit is one instruction later, where `when` sees the new
     * value.
     */
    private void beforeWrite(ModificationWatchpointEvent event) {
        Value before = event.valueCurrent(), after = event.valueToBe();
        if (Objects.equals(Mirrors.plain(before), Mirrors.plain(after))) return;
        Location place = event.location();
        Map<String, Object> change =
                Json.of(
                        "before", Values.render("", before, limits),
                        "after", Values.render("", after, limits));
        Location next =
                place.method().isNative()
                        ? null
                        : place.method().locationOfCodeIndex(place.codeIndex() + 3);
        if (next == null) {
            reach(event.thread(), 0, null, change);
            return;
        }
        BreakpointRequest once = manager.createBreakpointRequest(next);
        once.addThreadFilter(event.thread());
        enable(
                once,
                written -> {
                    requests.remove(once);
                    manager.deleteEventRequest(once);
                    reach(event.thread(), 0, place, change);
                });
    }

    private void atThrow(ExceptionEvent event) {
        String wanted = (String) data.get("throws");
        List<String> types = Mirrors.lineage(event.exception().referenceType());
        Location handler = event.catchLocation();
        // `*` leaves out what the JDK throws and catches by itself.
        boolean isInternal =
                Mirrors.isLibrary(event.location())
                        && handler != null
                        && handler.declaringType().name().matches("(java|jdk|sun|com\\.sun)\\..*");
        if (wanted.equals("*")
                ? isInternal
                : types.stream().noneMatch(x -> Mirrors.isCalled(x, wanted))) return;
        Map<String, Object> thrown =
                Json.of(
                        "thrown", Mirrors.shortName(types.get(0)),
                        "message", Throwables.message(event.exception()));
        reach(event.thread(), Frames.own(Frames.range(event.thread(), 0, 64)), null, thrown);
    }

    /** Applies the hit rule. This is `control/hits.py` again, whose names it keeps. */
    private void reach(
            ThreadReference thread, int index, Location shownAt, Map<String, Object> hit) {
        StackFrame frame = Frames.range(thread, index, 1).get(0);
        Evaluator evaluator = new Evaluator(vm, Locals.of(frame, index));
        boolean holds = false;
        String problem = "";
        try {
            holds = data.get("when") == null || evaluator.isTrue(data.get("when"));
        } catch (RequestError error) {
            problem = error.getMessage();
        }
        if (!decide(holds, problem)) return;
        List<Object> values = new ArrayList<>();
        if (showsVariables()) values = Frames.rendered(Locals.values(frame), limits);
        for (Object tree : Json.maps(data.get("show")))
            values.add(evaluator.rendered(tree, limits));
        hit.put("probe", data.get("id"));
        hit.put("number", count);
        hit.put("thread", Threads.id(thread));
        hit.put("values", values);
        hit.put("frame", Frames.describe(shownAt == null ? frame.location() : shownAt, index));
        hit.put("problem", problem);
        hit.put("stops", stops(problem));
        onHit.accept(thread, hit);
    }

    /** Counts a hit if `when` holds, and returns whether the probe acts. */
    private boolean decide(boolean holds, String problem) {
        if (!problem.isEmpty()) return true;
        if (!holds) return false;
        return ++count >= (Long) data.get("hits");
    }

    private boolean stops(String problem) {
        return data.get("stop").equals(true) || !problem.isEmpty();
    }

    private boolean showsVariables() {
        return (line != null || function != null)
                && Json.maps(data.get("show")).isEmpty()
                && data.get("stop").equals(false)
                && data.get("changes") == null;
    }
}
