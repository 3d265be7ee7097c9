import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;

/** One stop is announced at a time, and while it stands every thread is suspended. */
final class Stops {
    private static final int DEPTH = 32;
    private static final Map<String, Integer> STEPS =
            Map.of(
                    "over",
                    StepRequest.STEP_OVER,
                    "into",
                    StepRequest.STEP_INTO,
                    "out",
                    StepRequest.STEP_OUT);

    private static final class Arrival {
        final ThreadReference thread;
        final String reason;
        final Map<String, Object> hit;

        Arrival(ThreadReference thread, String reason, Map<String, Object> hit) {
            this.thread = thread;
            this.reason = reason;
            this.hit = hit;
        }
    }

    private final VirtualMachine vm;
    private final Threads threads;
    private final Deque<Arrival> waiting = new ArrayDeque<>();
    private final List<EventRequest> stepping = new ArrayList<>();
    private Arrival standing;
    private Arrival stepped;
    private Object returned;

    /** A JVM that waits for its debugger, before any of the program has run. */
    private ThreadReference starter;

    Map<String, Object> limits;
    boolean mayStop;

    Stops(VirtualMachine vm, Threads threads) {
        this.vm = vm;
        this.threads = threads;
    }

    ThreadReference standingThread() {
        return standing == null ? null : standing.thread;
    }

    boolean isStill() {
        return standing != null || starter != null;
    }

    void holdAtStart(ThreadReference thread) {
        vm.suspend();
        starter = thread;
    }

    void start(boolean asAStop) {
        ThreadReference thread = starter;
        starter = null;
        if (thread != null && asAStop) stand(new Arrival(thread, "pause", null));
        else if (thread != null) vm.resume();
    }

    void hit(ThreadReference thread, Map<String, Object> hit) {
        boolean isQueued = waiting.stream().anyMatch(x -> x.thread.equals(thread));
        if (hit.remove("stops").equals(true) && mayStop && !isQueued)
            waiting.add(new Arrival(thread, "probe", hit));
        else Main.send(Json.of("event", "hit", "hit", hit));
    }

    /** After each set of events: a probe comes before a step that ends at the same place. */
    void settle() {
        Arrival next = standing != null ? null : waiting.isEmpty() ? stepped : waiting.poll();
        stepped = null;
        if (next != null) {
            vm.suspend();
            stand(next);
        }
    }

    void pause() {
        if (standing != null) return;
        vm.suspend();
        stand(new Arrival(threads.mostTelling(), "pause", null));
    }

    void resume(String action) {
        if (standing == null) return;
        if (!waiting.isEmpty()) {
            stand(waiting.poll());
            return;
        }
        if (!action.equals("continue")) step(standing.thread, action);
        standing = null;
        vm.resume();
    }

    Map<String, Object> describe() {
        ThreadReference thread = standing.thread;
        boolean isStep = standing.reason.equals("step");
        List<StackFrame> frames = Frames.range(thread, 0, isStep ? 1 : DEPTH);
        int own = innermost(thread, frames);
        Map<Integer, Map<String, Value>> variables =
                frames.isEmpty() ? Map.of() : Map.of(own, Frames.variables(frames.get(own)));
        List<Map<String, Object>> described =
                Frames.describe(Frames.places(frames), variables, limits);
        Map<String, Object> halt =
                Json.of(
                        "reason",
                        standing.reason,
                        "hit",
                        standing.hit,
                        "returned",
                        isStep ? returned : null,
                        "thread",
                        Json.with(
                                Threads.title(thread),
                                "frames",
                                described,
                                "goes_deeper",
                                !isStep && Frames.count(thread) > DEPTH));
        if (frames.isEmpty())
            return Json.with(halt, "notes", List.of("none of the program has run yet"));
        Location place = frames.get(own).location();
        described.get(own).put("library", false);
        // A watch stops after the write, which can be on the next line already.
        if (standing.hit != null)
            described.get(own).put("line", Json.map(standing.hit.get("frame")).get("line"));
        return Json.with(
                halt,
                "notes",
                Frames.notes(place),
                "call",
                thread.uniqueID() + " " + (Frames.count(thread) - own) + " " + place.method());
    }

    /** The frame that is meant when none is named. */
    int innermost(ThreadReference thread, List<StackFrame> frames) {
        boolean isAtAProbe =
                standing != null && standing.hit != null && standing.thread.equals(thread);
        int index =
                isAtAProbe
                        ? (Integer) Json.map(standing.hit.get("frame")).get("index")
                        : Frames.own(frames);
        return index < frames.size() ? index : 0;
    }

    private void stand(Arrival arrival) {
        vm.eventRequestManager().deleteEventRequests(stepping);
        stepping.clear();
        standing = arrival;
        threads.remember(arrival.thread);
        Main.send(Json.of("event", "stop", "stop", describe()));
    }

    private void step(ThreadReference thread, String action) {
        List<StackFrame> frames = Frames.range(thread, 0, DEPTH);
        boolean isInALibrary = frames.isEmpty() || Mirrors.isLibrary(frames.get(0).location());
        StepRequest request =
                vm.eventRequestManager()
                        .createStepRequest(
                                thread,
                                StepRequest.STEP_LINE,
                                STEPS.get(isInALibrary ? "into" : action));
        Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
        returned = null;
        stepping.add(request);
        Events.enable(
                request,
                event -> {
                    if (!Mirrors.isLibrary(((StepEvent) event).location()))
                        stepped = new Arrival(thread, "step", null);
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
                        returned =
                                Values.render(
                                        Frames.describe(place, 0).get("function") + "()",
                                        exit.returnValue(),
                                        limits);
                    }
                });
    }
}
