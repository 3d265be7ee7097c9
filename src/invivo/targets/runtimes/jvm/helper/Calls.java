import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.Consumer;
import java.util.stream.*;

/**
 * Follows calls to their ends, with breakpoints at a method's returns. JDI's own events for methods
 * would have whole threads interpreted. A call is known by the depth of its frame.
 */
final class Calls {
    /** A call that has begun. */
    static final class Open {
        final long key = ++lastKey;
        final long started = System.nanoTime();
        Consumer<Ending> onEnd = ending -> {};
        private Method method;
        private int depth;
    }

    /** How a call has ended. With neither a result nor an exception, that is not known. */
    static final class Ending {
        ThreadReference thread;
        long nanoseconds;
        boolean hasReturned;
        Value result;
        ObjectReference thrown;

        /** The index of the call's frame, which is negative if that is gone. */
        int frame;
    }

    private static final class Running {
        final Deque<Open> calls = new ArrayDeque<>();
        final List<EventRequest> requests = new ArrayList<>();
        ObjectReference thrown;
    }

    private static final int MOST_SUSPENDED = 10_000;
    private static long lastKey;

    private final VirtualMachine vm;
    private final EventRequestManager manager;
    private final Map<ThreadReference, Running> threads = new HashMap<>();

    /** The calls of Kotlin's `suspend` functions that wait, by their continuations. */
    private final Map<Value, Open> suspended = new LinkedHashMap<>();

    Calls(VirtualMachine vm) {
        this.vm = vm;
        manager = vm.eventRequestManager();
    }

    /** Inserts a method's breakpoints. At the start of each call, `onStart` can `open` it. */
    List<EventRequest> follow(Method method, Consumer<ThreadReference> onStart) {
        int start = (int) Kotlin.start(method).codeIndex();
        List<Integer> returns = new Bytecode(method).returns(),
                resumptions = Kotlin.resumptions(method);
        Set<Integer> indexes = new TreeSet<>(returns);
        indexes.add(start);
        indexes.addAll(resumptions);
        List<EventRequest> requests = new ArrayList<>();
        for (int at : indexes) {
            EventRequest request = manager.createBreakpointRequest(method.locationOfCodeIndex(at));
            requests.add(request);
            Events.enable(
                    request,
                    event -> {
                        ThreadReference thread = ((BreakpointEvent) event).thread();
                        // A loop can lead back to the first instruction.
                        if (at == start && current(thread) == null) onStart.accept(thread);
                        if (resumptions.contains(at)) resume(thread);
                        if (returns.contains(at)) beforeReturn(thread);
                    });
        }
        return requests;
    }

    Open open(ThreadReference thread, Method method) {
        Open call = new Open();
        call.method = method;
        push(thread, call);
        return call;
    }

    /** The thread's innermost open call, or null. */
    Open innermost(ThreadReference thread) {
        return threads.containsKey(thread) ? threads.get(thread).calls.peek() : null;
    }

    boolean isOpen(Method method) {
        return Stream.concat(
                        threads.values().stream().flatMap(x -> x.calls.stream()),
                        suspended.values().stream())
                .anyMatch(x -> x.method.equals(method));
    }

    void forget() {
        threads.values().forEach(each -> manager.deleteEventRequests(each.requests));
        threads.clear();
        suspended.clear();
    }

    private void push(ThreadReference thread, Open call) {
        call.depth = Frames.count(thread);
        threads.computeIfAbsent(thread, this::followThrows).calls.push(call);
    }

    /** The open call of the thread's innermost frame, or null. */
    private Open current(ThreadReference thread) {
        if (!threads.containsKey(thread)) return null;
        int depth = Frames.count(thread);
        unwind(thread, depth);
        Open call = innermost(thread);
        return call != null && call.depth == depth ? call : null;
    }

    private void resume(ThreadReference thread) {
        Open call = suspended.remove(Kotlin.continuation(thread));
        if (call != null) push(thread, call);
    }

    /**
     * Only the event of a method's exit has its result, so that is asked for one instruction early.
     */
    private void beforeReturn(ThreadReference thread) {
        Open call = current(thread);
        if (call == null) return;
        long spent = System.nanoTime() - call.started;
        if (call.method.returnTypeName().equals("void")) {
            returned(thread, spent, vm.mirrorOfVoid());
            return;
        }
        MethodExitRequest request = manager.createMethodExitRequest();
        request.addThreadFilter(thread);
        once(
                threads.get(thread),
                request,
                event -> returned(thread, spent, ((MethodExitEvent) event).returnValue()));
    }

    private void returned(ThreadReference thread, long spent, Value result) {
        Open call = pop(thread);
        Value continuation = Kotlin.meansSuspended(result) ? Kotlin.continuation(thread) : null;
        if (continuation != null && suspended.size() < MOST_SUSPENDED) {
            suspended.put(continuation, call);
            return;
        }
        Ending ending = new Ending();
        ending.thread = thread;
        ending.nanoseconds = spent;
        ending.hasReturned = !Kotlin.meansSuspended(result);
        ending.result = result;
        call.onEnd.accept(ending);
    }

    private Running followThrows(ThreadReference thread) {
        Running running = new Running();
        ExceptionRequest request = manager.createExceptionRequest(null, true, true);
        request.addThreadFilter(thread);
        running.requests.add(request);
        Events.enable(request, event -> atThrow((ExceptionEvent) event));
        return running;
    }

    /**
     * The calls that the exception is sure to leave end now, while they still have their frames.
     */
    private void atThrow(ExceptionEvent event) {
        ThreadReference thread = event.thread();
        List<Location> places = Frames.places(Frames.range(thread, 0, Integer.MAX_VALUE));
        unwind(thread, places.size());
        Running running = threads.get(thread);
        if (running == null) return;
        running.thrown = event.exception();
        Location handler = event.catchLocation();
        Method catcher = handler == null ? null : handler.method();
        // Native code can catch it, whatever the JVM foresees.
        int left = 0;
        while (left < places.size()
                && !places.get(left).method().equals(catcher)
                && (left == 0 || !places.get(left).method().isNative())) left++;
        unwind(thread, places.size() - left);
        Open call = innermost(thread);
        if (call == null || catcher == null) return;
        // In a recursion, it is not known which of the handler's frames will catch it.
        List<Location> outside = places.subList(places.size() - call.depth + 1, places.size());
        if (outside.stream().noneMatch(x -> x.method().equals(catcher))) return;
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

    /** The calls that are deeper than `depth` are left by the last exception. */
    private void unwind(ThreadReference thread, int depth) {
        for (Open call; (call = innermost(thread)) != null && call.depth > depth; ) {
            Ending ending = new Ending();
            ending.thread = thread;
            ending.nanoseconds = System.nanoTime() - call.started;
            ending.thrown = threads.get(thread).thrown;
            ending.frame = Frames.count(thread) - call.depth;
            pop(thread).onEnd.accept(ending);
        }
    }

    private Open pop(ThreadReference thread) {
        Running running = threads.get(thread);
        Open call = running.calls.pop();
        if (running.calls.isEmpty()) manager.deleteEventRequests(threads.remove(thread).requests);
        return call;
    }
}
