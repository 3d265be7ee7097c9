import com.sun.jdi.*;

import java.util.*;
import java.util.function.Supplier;
import java.util.stream.*;

/** What the server can ask about one JVM. */
final class Session {
    private final VirtualMachine vm;
    private final Threads threads;
    private final Lvalues lvalues;
    private final Map<Object, Probe> probes = new LinkedHashMap<>();
    final Stops stops;
    private Tracing tracing;

    Session(VirtualMachine vm) {
        this.vm = vm;
        threads = new Threads(vm);
        stops = new Stops(vm, threads);
        lvalues = new Lvalues(vm);
    }

    synchronized Object dispatch(String request, Map<String, Object> arguments) {
        Map<String, Object> limits = Json.map(arguments.get("limits"));
        Object locator = arguments.get("locator");
        String content = (String) arguments.get("content");
        switch (request) {
            case "stacks":
                return whileSuspended(arguments, () -> stacks(arguments, limits));
            case "variables":
                return whileSuspended(arguments, () -> variables(arguments, limits));
            case "evaluate":
                if (arguments.get("thread") != null || arguments.get("frame") != null)
                    return whileSuspended(arguments, () -> evaluate(arguments, limits));
                return Json.of(
                        "running", !stops.isSuspended(),
                        "values", evaluate(new Evaluator(vm), arguments, limits));
            case "call":
                return call(arguments, limits);
            case "placements":
                return placements();
            case "describe":
                return stops.describe();
            case "locate":
                return Json.of(
                        "cell", lvalues.keep(evaluator(arguments).place(arguments.get("tree"))));
            case "read":
                return lvalues.read(locator);
            case "parse":
                return lvalues.parse(locator, literal(arguments));
            case "show":
                return Values.render("", lvalues.value(content), limits);
            case "write":
                lvalues.write(locator, content);
                break;
            case "probes":
                insert(arguments, limits);
                break;
            case "trace":
                if (tracing == null) tracing = new Tracing(vm, arguments);
                tracing.choose(Json.maps(arguments.get("selectors")));
                break;
            case "pause":
                stops.pause();
                break;
            case "resume":
                stops.resume((String) arguments.get("action"));
                break;
            case "release":
                boolean isOurs = arguments.get("is_ours").equals(true);
                new Failures(vm, isOurs, limits);
                stops.start(!isOurs);
                break;
            default:
                throw new IllegalArgumentException(request);
        }
        return null;
    }

    List<Object> placements() {
        return probes.values().stream().map(Probe::placement).collect(Collectors.toList());
    }

    private void insert(Map<String, Object> arguments, Map<String, Object> limits) {
        stops.mayStop = arguments.get("may_stop").equals(true);
        stops.limits = Json.map(arguments.get("stop_limits"));
        List<Map<String, Object>> wanted = Json.maps(arguments.get("probes"));
        for (Map<String, Object> data : wanted) {
            if (probes.containsKey(data.get("id"))) continue;
            Probe probe = Probe.of(vm, data, limits, stops);
            ThreadReference thread = stops.stoppedThread();
            probe.bind(
                    thread == null || Frames.count(thread) == 0
                            ? new Evaluator(vm)
                            : evaluator(Json.of("thread", Threads.id(thread))));
            probes.put(data.get("id"), probe);
        }
        // Last, so that an error above has taken nothing away.
        for (Object id : new ArrayList<>(probes.keySet())) {
            if (wanted.stream().noneMatch(x -> x.get("id").equals(id))) probes.remove(id).remove();
        }
    }

    private Map<String, Object> whileSuspended(
            Map<String, Object> arguments, Supplier<Map<String, Object>> reading) {
        if (stops.isSuspended()) return reading.get();
        if (Boolean.FALSE.equals(arguments.get("may_pause"))) {
            String what = "a JVM shows its frames only while it is suspended";
            throw new RequestError("not_stopped", what, "Allow the pause, or read static fields");
        }
        long began = System.nanoTime();
        vm.suspend();
        try {
            return Json.with(reading.get(), "stopped_ms", (System.nanoTime() - began) / 1e6);
        } finally {
            vm.resume();
        }
    }

    private Map<String, Object> stacks(Map<String, Object> arguments, Map<String, Object> limits) {
        Snapshot snapshot = new Snapshot(threads, Json.number(arguments.get("depth")));
        return snapshot.describe(arguments.get("thread"), limits);
    }

    private Map<String, Object> variables(
            Map<String, Object> arguments, Map<String, Object> limits) {
        Map<String, Object> reading = Json.of();
        StackFrame frame = frame(arguments, reading);
        return Json.with(
                reading,
                "values",
                Frames.rendered(Locals.values(frame), limits),
                "notes",
                Frames.notes(frame.location()));
    }

    private Map<String, Object> evaluate(
            Map<String, Object> arguments, Map<String, Object> limits) {
        boolean isFrameless =
                arguments.get("frame") == null
                        && Frames.count(threads.find(arguments.get("thread"))) == 0;
        Map<String, Object> reading = Json.of();
        Evaluator evaluator = isFrameless ? new Evaluator(vm) : evaluator(arguments, reading);
        return Json.with(reading, "values", evaluate(evaluator, arguments, limits));
    }

    private static List<Object> evaluate(
            Evaluator evaluator, Map<String, Object> arguments, Map<String, Object> limits) {
        List<Object> values = new ArrayList<>();
        List<String> unknown = new ArrayList<>();
        for (Object tree : Json.maps(arguments.get("trees"))) {
            try {
                values.add(Values.render("", evaluator.value(tree), limits));
            } catch (RequestError error) {
                values.add(error.asValue());
                if (error.isUnknownName) unknown.add(error.getMessage());
            }
        }
        if (unknown.size() < values.size()) return values;
        String nextStep = "Write Class.field for a static field; a local needs `frame`";
        throw new RequestError("not_found", String.join("; ", unknown), nextStep);
    }

    private Map<String, Object> call(Map<String, Object> arguments, Map<String, Object> limits) {
        Map<String, Object> reading = Json.of();
        Names names = new Names(vm, locals(arguments, reading));
        ThreadReference thread = threads.find(arguments.get("thread"));
        Invocation invocation = new Invocation(vm, this, thread, (Number) arguments.get("seconds"));
        Evaluator evaluator = new Evaluator(vm, names, new MethodCalls(vm, names, invocation));
        try {
            return Json.with(
                    reading, "values", List.of(evaluator.rendered(arguments.get("tree"), limits)));
        } finally {
            invocation.close();
        }
    }

    private Object literal(Map<String, Object> arguments) {
        try {
            return evaluator(arguments).value(arguments.get("tree"));
        } catch (RequestError error) {
            String what = "the value cannot be evaluated: " + error.getMessage();
            throw new RequestError("bad_arguments", what, "Give a literal; text needs quotes");
        }
    }

    private Evaluator evaluator(Map<String, Object> arguments) {
        return evaluator(arguments, Json.of());
    }

    private Evaluator evaluator(Map<String, Object> arguments, Map<String, Object> reading) {
        return new Evaluator(vm, locals(arguments, reading));
    }

    private Locals locals(Map<String, Object> arguments, Map<String, Object> reading) {
        StackFrame frame = frame(arguments, reading);
        return Locals.of(frame, (Integer) Json.map(reading.get("frame")).get("index"));
    }

    /** Puts into `reading` which frame it is. */
    private StackFrame frame(Map<String, Object> arguments, Map<String, Object> reading) {
        ThreadReference thread = threads.find(arguments.get("thread"));
        int index =
                arguments.get("frame") == null
                        ? stops.innermost(thread, Frames.range(thread, 0, Probe.DEEPEST))
                        : Json.number(arguments.get("frame"));
        for (StackFrame frame : Frames.range(thread, index, 1)) {
            reading.put("thread", Threads.id(thread));
            reading.put("frame", Frames.describe(frame.location(), index));
            return frame;
        }
        String what = "thread " + Threads.id(thread) + " has no frame " + index + " here";
        throw new RequestError("not_found", what, "`inspect` with that thread lists its frames");
    }
}
