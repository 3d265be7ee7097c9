import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;

/** Announces one stop at a time and queues the others. At a stop, every thread is suspended. */
final class Stops {
    private static final int DEPTH = 32;
    private static final Map<String, Integer> STEPS =
            Map.of(
                    "over", StepRequest.STEP_OVER,
                    "into", StepRequest.STEP_INTO,
                    "out", StepRequest.STEP_OUT);

    private static final class ThreadStop {
        final ThreadReference thread;
        final String reason;
        final Map<String, Object> hit;

        ThreadStop(ThreadReference thread, String reason, Map<String, Object> hit) {
            this.thread = thread;
            this.reason = reason;
            this.hit = hit;
        }
    }

    private final VirtualMachine vm;
    private final Threads threads;
    private final Deque<ThreadStop> queue = new ArrayDeque<>();
    private final List<EventRequest> stepping = new ArrayList<>();
    private ThreadStop current;
    private ThreadStop stepped;
    private Object returned;

    /** A JVM that waits for its debugger, before any of the program has run. */
    private ThreadReference starter;

    Map<String, Object> limits;
    boolean mayStop;

    Stops(VirtualMachine vm, Threads threads) {
        this.vm = vm;
        this.threads = threads;
    }

    ThreadReference stoppedThread() {
        return current == null ? null : current.thread;
    }

    boolean isSuspended() {
        return current != null || starter != null;
    }

    void suspendAtStart(ThreadReference thread) {
        vm.suspend();
        starter = thread;
    }

    void start(boolean asAStop) {
        ThreadReference thread = starter;
        starter = null;
        if (thread != null && asAStop) show(new ThreadStop(thread, "pause", null));
        else if (thread != null) vm.resume();
    }

    void hit(ThreadReference thread, Map<String, Object> hit, boolean stops) {
        boolean isQueued = queue.stream().anyMatch(x -> x.thread.equals(thread));
        if (stops && mayStop && !isQueued) queue.add(new ThreadStop(thread, "probe", hit));
        else Main.send(Json.of("event", "hit", "hit", hit));
    }

    /** After each set of events: a probe comes before a step that ends at the same place. */
    void showNext() {
        ThreadStop next = current != null ? null : queue.isEmpty() ? stepped : queue.poll();
        stepped = null;
        if (next != null) {
            vm.suspend();
            show(next);
        }
    }

    void pause() {
        if (current != null) return;
        vm.suspend();
        show(new ThreadStop(threads.mostRelevant(), "pause", null));
    }

    void resume(String action) {
        if (current == null) return;
        if (!queue.isEmpty()) {
            show(queue.poll());
            return;
        }
        ThreadReference thread = current.thread;
        if (!action.equals("continue")) Invocation.whenFree(thread, () -> step(thread, action));
        current = null;
        vm.resume();
    }

    Map<String, Object> describe() {
        ThreadReference thread = current.thread;
        boolean isStep = current.reason.equals("step");
        int depth = DEPTH;
        if (current.hit != null) depth += (Integer) Json.map(current.hit.get("frame")).get("index");
        List<StackFrame> frames = Frames.range(thread, 0, isStep ? 1 : depth);
        int own = innermost(thread, frames);
        Map<Integer, Map<String, Value>> variables =
                frames.isEmpty() ? Map.of() : Map.of(own, Locals.values(frames.get(own)));
        List<Map<String, Object>> described =
                Frames.describe(Frames.places(frames), variables, limits);
        Map<String, Object> stop =
                Json.of(
                        "reason",
                        current.reason,
                        "hit",
                        current.hit,
                        "returned",
                        isStep ? returned : null,
                        "thread",
                        Json.with(
                                Threads.title(thread),
                                "frames",
                                described,
                                "goes_deeper",
                                !isStep && Frames.count(thread) > depth));
        if (frames.isEmpty())
            return Json.with(stop, "notes", List.of("none of the program has run yet"));
        Location place = frames.get(own).location();
        described.get(own).put("library", false);
        // A watch stops after the write, which can be on the next line already.
        if (current.hit != null)
            described.get(own).put("line", Json.map(current.hit.get("frame")).get("line"));
        return Json.with(
                stop,
                "notes",
                Frames.notes(place),
                "call",
                thread.uniqueID() + " " + (Frames.count(thread) - own) + " " + place.method());
    }

    /** The frame that is meant when none is named. */
    int innermost(ThreadReference thread, List<StackFrame> frames) {
        boolean isAtAProbe =
                current != null && current.hit != null && current.thread.equals(thread);
        int index =
                isAtAProbe
                        ? (Integer) Json.map(current.hit.get("frame")).get("index")
                        : Frames.own(frames);
        return index < frames.size() ? index : 0;
    }

    private void show(ThreadStop stop) {
        vm.eventRequestManager().deleteEventRequests(stepping);
        stepping.clear();
        Invocation.cancelWaiting();
        current = stop;
        threads.remember(stop.thread);
        Main.send(Json.of("event", "stop", "stop", describe()));
    }

    private void step(ThreadReference thread, String action) {
        List<StackFrame> frames = Frames.range(thread, 0, DEPTH);
        boolean isInALibrary = frames.isEmpty() || Mirrors.isLibrary(frames.get(0).location());
        int depth = STEPS.get(isInALibrary ? "into" : action);
        StepRequest request =
                vm.eventRequestManager().createStepRequest(thread, StepRequest.STEP_LINE, depth);
        Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
        returned = null;
        stepping.add(request);
        Events.enable(
                request,
                event -> {
                    Location place = ((StepEvent) event).location();
                    if (!Mirrors.isLibrary(place) && !Lines.isInlinedLibrary(place))
                        stepped = new ThreadStop(thread, "step", null);
                });
        if (action.equals("out") && !isInALibrary) catchResult(thread, frames.get(0).location());
    }

    private void catchResult(ThreadReference thread, Location place) {
        int depth = Frames.count(thread);
        MethodExitRequest request = vm.eventRequestManager().createMethodExitRequest();
        request.addThreadFilter(thread);
        request.addClassFilter(place.declaringType());
        stepping.add(request);
        Events.enable(
                request,
                event -> {
                    MethodExitEvent exit = (MethodExitEvent) event;
                    if (exit.method().equals(place.method())
                            && Frames.count(thread) == depth
                            && !(exit.returnValue() instanceof VoidValue)) {
                        String name = Frames.function(place.method()) + "()";
                        returned = Values.render(name, exit.returnValue(), limits);
                    }
                });
    }
}
