import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.Consumer;

/** The open calls of each thread. A call is known by the depth of its frame. */
final class Calls {
    private static final class Open {
        final long key = ++lastKey;
        final Method method;
        final int depth;
        final long started = System.nanoTime();

        Open(Method method, int depth) {
            this.method = method;
            this.depth = depth;
        }
    }

    private static final class Running {
        final Deque<Open> calls = new ArrayDeque<>();
        final List<EventRequest> requests = new ArrayList<>();
        Map<String, Object> thrown = Json.of("outcome", "incomplete");
    }

    private static long lastKey;

    private final EventRequestManager manager;
    private final Map<String, Object> limits;
    private final Map<ThreadReference, Running> threads = new HashMap<>();

    Calls(VirtualMachine vm, Map<String, Object> limits) {
        manager = vm.eventRequestManager();
        this.limits = limits;
    }

    boolean isOpen(Method method) {
        return threads.values().stream()
                .flatMap(x -> x.calls.stream())
                .anyMatch(x -> x.method.equals(method));
    }

    void forget() {
        threads.values().forEach(each -> manager.deleteEventRequests(each.requests));
        threads.clear();
    }

    void enter(ThreadReference thread, Method method, Object selector) {
        int depth = Frames.count(thread);
        unwind(thread, depth);
        Open parent = threads.containsKey(thread) ? threads.get(thread).calls.peek() : null;
        // A loop can lead back to the first instruction.
        if (parent != null && parent.depth == depth) return;
        List<StackFrame> frames = Frames.range(thread, 0, 2);
        List<Object> arguments = Frames.rendered(Locals.values(frames.get(0)), limits);
        Running running = threads.computeIfAbsent(thread, this::follow);
        Open call = new Open(method, depth);
        running.calls.push(call);
        Main.send(
                Json.of(
                        "event",
                        "enter",
                        "key",
                        call.key,
                        "parent",
                        parent == null ? null : parent.key,
                        "selector",
                        selector,
                        "function",
                        Frames.function(method),
                        "thread",
                        Threads.id(thread),
                        "time",
                        System.currentTimeMillis() / 1e3,
                        "arguments",
                        arguments,
                        "caller",
                        frames.size() > 1 ? Frames.describe(frames.get(1).location(), 0) : null));
    }

    /**
     * Only the event of a method's exit has its result, so that is asked for one instruction early.
     */
    void beforeReturn(ThreadReference thread) {
        if (!threads.containsKey(thread)) return;
        int depth = Frames.count(thread);
        unwind(thread, depth);
        Running running = threads.get(thread);
        if (running == null || running.calls.peek().depth != depth) return;
        Open call = running.calls.peek();
        long spent = System.nanoTime() - call.started;
        if (call.method.returnTypeName().equals("void")) {
            finish(thread, spent, Json.of("outcome", "returned"));
            return;
        }
        MethodExitRequest request = manager.createMethodExitRequest();
        request.addThreadFilter(thread);
        once(
                running,
                request,
                event -> {
                    Value returned = ((MethodExitEvent) event).returnValue();
                    Object result = Values.render(Frames.function(call.method), returned, limits);
                    finish(thread, spent, Json.of("outcome", "returned", "result", result));
                });
    }

    private Running follow(ThreadReference thread) {
        Running running = new Running();
        ExceptionRequest request = manager.createExceptionRequest(null, true, true);
        request.addThreadFilter(thread);
        running.requests.add(request);
        Events.enable(request, event -> atThrow((ExceptionEvent) event));
        return running;
    }

    private void atThrow(ExceptionEvent event) {
        ThreadReference thread = event.thread();
        List<StackFrame> frames = Frames.range(thread, 0, Integer.MAX_VALUE);
        unwind(thread, frames.size());
        Running running = threads.get(thread);
        if (running == null) return;
        ObjectReference error = event.exception();
        running.thrown =
                Json.of(
                        "outcome", "exception",
                        "exception", Mirrors.shortName(error.referenceType().name()),
                        "message", Throwables.message(error));
        Location handler = event.catchLocation();
        // Native code can catch it, whatever the JVM foresees.
        int reach = 1;
        while (reach < frames.size() && !frames.get(reach).location().method().isNative()) reach++;
        List<StackFrame> passed = frames.subList(0, reach);
        if (handler == null
                || passed.stream().noneMatch(x -> x.location().method().equals(handler.method()))) {
            unwind(thread, frames.size() - reach);
            return;
        }
        List<StackFrame> outside =
                frames.subList(frames.size() - running.calls.peek().depth + 1, frames.size());
        if (outside.stream().noneMatch(x -> x.location().method().equals(handler.method()))) return;
        BreakpointRequest request = manager.createBreakpointRequest(handler);
        request.addThreadFilter(thread);
        once(running, request, caught -> unwind(thread, Frames.count(thread)));
    }

    private void once(Running running, EventRequest request, Consumer<Event> handler) {
        running.requests.add(request);
        Events.enable(
                request,
                event -> {
                    running.requests.remove(request);
                    manager.deleteEventRequest(request);
                    handler.accept(event);
                });
    }

    /** The calls that are deeper than the stack now is were left by the last exception. */
    private void unwind(ThreadReference thread, int depth) {
        for (Running running;
                (running = threads.get(thread)) != null && running.calls.peek().depth > depth; ) {
            long spent = System.nanoTime() - running.calls.peek().started;
            finish(thread, spent, new HashMap<>(running.thrown));
        }
    }

    private void finish(ThreadReference thread, long spent, Map<String, Object> how) {
        Running running = threads.get(thread);
        Main.send(Json.with(how, "event", "leave", "key", running.calls.pop().key, "ns", spent));
        if (running.calls.isEmpty()) manager.deleteEventRequests(threads.remove(thread).requests);
    }
}
