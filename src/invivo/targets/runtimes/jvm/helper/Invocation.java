import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.concurrent.*;

/**
 * Runs the methods that one expression calls, in a stopped thread, while all others stay suspended.
 *
 * <p>Past its time limit, a method is ended by an error that is thrown into it at its next
 * instruction. One that is blocked has no next instruction yet. Its frames then stay on top of the
 * stop's, hidden, and it is ended when it wakes.
 */
final class Invocation {
    private static final int POLL_MS = 50, ENDING_MS = 1800, TRIES = 3, MOST_PASSED = 50;

    /** An error thrown into these could leave a lock or a queue broken for the other threads. */
    private static final List<String> FRAGILE =
            List.of(
                    "java.util.concurrent.*",
                    "jdk.internal.*",
                    "java.lang.Thread",
                    "java.lang.VirtualThread");

    private static final String LOCKS = "java.util.concurrent.locks.";
    private static final Map<ThreadReference, Invocation> RUNNING = new HashMap<>();

    private final VirtualMachine vm;
    private final Object lock;
    private final ThreadReference thread;
    private final int height;
    private final Number seconds;
    private final long deadline;
    private final List<ObjectReference> kept = new ArrayList<>();
    private final Map<EventRequest, Integer> hidden = new HashMap<>();
    private ObjectReference error;
    private boolean wasInterrupted, isInterrupted, isLeftRunning;
    private StepRequest ending;
    private Runnable afterwards = () -> {};

    /** The caller holds `lock`, which events get while it waits. */
    Invocation(VirtualMachine vm, Object lock, ThreadReference thread, Number seconds) {
        this.vm = vm;
        this.lock = lock;
        this.thread = thread;
        this.seconds = seconds;
        height = Frames.count(thread);
        deadline = System.nanoTime() + (long) (seconds.doubleValue() * 1e9);
    }

    /** Whether the event comes from code that an expression has called. */
    static boolean hides(Event event) {
        if (RUNNING.isEmpty() || !(event instanceof LocatableEvent)) return false;
        Invocation running = RUNNING.get(((LocatableEvent) event).thread());
        if (running == null || event.request() == running.ending) return false;
        // Passing over a probe takes time, which a call that loops through it does not have.
        if (running.hidden.merge(event.request(), 1, Integer::sum) == MOST_PASSED
                && !running.isLeftRunning) event.request().disable();
        return true;
    }

    /** How many of a thread's frames are the program's own. */
    static int ownFrames(ThreadReference thread, int all) {
        Invocation running = RUNNING.get(thread);
        return running == null ? all : Math.min(running.height, all);
    }

    /** Does it now, or when the call that the thread is blocked in has ended. */
    static void whenFree(ThreadReference thread, Runnable action) {
        if (RUNNING.containsKey(thread)) RUNNING.get(thread).afterwards = action;
        else action.run();
    }

    static void cancelWaiting() {
        RUNNING.values().forEach(each -> each.afterwards = () -> {});
    }

    /** An object that nothing in the program refers to is kept until `close`. */
    <T extends Value> T kept(T value) {
        if (value instanceof ObjectReference) {
            ((ObjectReference) value).disableCollection();
            kept.add((ObjectReference) value);
        }
        return value;
    }

    void close() {
        hidden.forEach(
                (request, count) -> {
                    if (count >= MOST_PASSED) request.enable();
                });
        if (!isLeftRunning) kept.forEach(ObjectReference::enableCollection);
    }

    Value invoke(ObjectReference receiver, Method method, List<Value> arguments) {
        if (RUNNING.containsKey(thread))
            throw RequestError.unreadable("an earlier call is still blocked in this thread");
        if (error == null) prepare();
        return run(() -> inTheThread(thread, receiver, method, arguments));
    }

    static Value inTheThread(
            ThreadReference thread, ObjectReference receiver, Method method, List<Value> arguments)
            throws Exception {
        int options = ObjectReference.INVOKE_SINGLE_THREADED;
        if (method.isPrivate()) options |= ObjectReference.INVOKE_NONVIRTUAL;
        ReferenceType owner = method.declaringType();
        if (method.isConstructor())
            return ((ClassType) owner).newInstance(thread, method, arguments, options);
        if (!method.isStatic()) return receiver.invokeMethod(thread, method, arguments, options);
        return owner instanceof InterfaceType
                ? ((InterfaceType) owner).invokeMethod(thread, method, arguments, options)
                : ((ClassType) owner).invokeMethod(thread, method, arguments, options);
    }

    /** What ending a call needs can only be made before the call. */
    private void prepare() {
        Method constructor =
                Mirrors.method(vm, "java.lang.Error", "<init>", "(Ljava/lang/String;)V");
        List<Value> message =
                List.of(kept(vm.mirrorOf("the debugger ended this call at its time limit")));
        error = (ObjectReference) run(() -> inTheThread(thread, null, constructor, message));
        wasInterrupted = Operators.truth(run(this::clearInterrupt));
        if (wasInterrupted) thread.interrupt();
    }

    /**
     * Returns whether it was set. The debug agent holds a stopped thread's interrupts back until
     * the end of an event, so the call is given one.
     */
    private Value clearInterrupt() throws Exception {
        Method clear = Mirrors.method(vm, "java.lang.Thread", "interrupted", "()Z");
        EventRequest request;
        synchronized (lock) {
            BreakpointRequest breakpoint =
                    vm.eventRequestManager().createBreakpointRequest(clear.location());
            breakpoint.addThreadFilter(thread);
            Events.enable(request = breakpoint, event -> {});
        }
        try {
            return inTheThread(thread, null, clear, List.of());
        } finally {
            synchronized (lock) {
                vm.eventRequestManager().deleteEventRequest(request);
            }
        }
    }

    private Value run(Callable<Value> call) {
        FutureTask<Value> task = new FutureTask<>(call);
        CountDownLatch over = new CountDownLatch(1);
        RUNNING.put(thread, this);
        new Thread(() -> work(task, over), "call").start();
        try {
            // The error must be there before a call can be ended.
            long until =
                    error == null
                            ? Math.max(deadline, System.nanoTime() + ENDING_MS * 1_000_000L)
                            : deadline;
            String blocked = await(over, until);
            if (over.getCount() == 0) return kept(task.get());
            throw RequestError.unreadable(end(over, blocked));
        } catch (ExecutionException failed) {
            throw refusal(failed.getCause());
        } catch (InterruptedException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    private void work(FutureTask<Value> task, CountDownLatch over) {
        task.run();
        boolean needsClearing;
        synchronized (lock) {
            if (ending != null) vm.eventRequestManager().deleteEventRequest(ending);
            ending = null;
            needsClearing = isInterrupted;
        }
        if (needsClearing) {
            new FutureTask<>(this::clearInterrupt).run();
            if (wasInterrupted) thread.interrupt();
        }
        synchronized (lock) {
            RUNNING.remove(thread);
            over.countDown();
            lock.notifyAll();
            if (!isLeftRunning) return;
            kept.forEach(ObjectReference::enableCollection);
            afterwards.run();
            // The JVM suspends a thread at the end of a call, and the program has gone on since.
            thread.resume();
        }
    }

    /** Returns early, and with the reason, if the call waits for a thread that cannot run. */
    private String await(CountDownLatch over, long until) throws InterruptedException {
        while (over.getCount() > 0 && System.nanoTime() < until) {
            lock.wait(POLL_MS);
            String blocked = over.getCount() > 0 ? monitorInTheWay() : null;
            if (blocked != null) return blocked;
        }
        return null;
    }

    private String monitorInTheWay() {
        if (thread.status() != ThreadReference.THREAD_STATUS_MONITOR) return null;
        thread.suspend();
        try {
            ObjectReference monitor = thread.currentContendedMonitor();
            ThreadReference owner = monitor == null ? null : monitor.owningThread();
            if (owner == null || owner.equals(thread)) return null;
            return "it waits for the monitor of a "
                    + Mirrors.shortName(monitor.type().name())
                    + ", which the stopped thread \""
                    + owner.name()
                    + "\" holds";
        } catch (IncompatibleThreadStateException | UnsupportedOperationException unknown) {
            return null;
        } finally {
            thread.resume();
        }
    }

    /** Returns what became of the call. */
    private String end(CountDownLatch over, String blocked) throws InterruptedException {
        ending =
                vm.eventRequestManager()
                        .createStepRequest(thread, StepRequest.STEP_MIN, StepRequest.STEP_INTO);
        FRAGILE.forEach(ending::addClassExclusionFilter);
        // JDK 11 delivers an error from an event late, and aborts if another event comes first.
        boolean isSafe = Integer.parseInt(vm.version().replaceFirst("\\D.*", "")) >= 17;
        if (isSafe) Events.enable(ending, event -> throwIntoIt());
        // Code can catch the error and go on.
        for (int tries = 0; tries < TRIES && blocked == null && ending != null; tries++) {
            if (isSafe) ending.enable();
            else throwIfItRuns();
            int status = thread.status();
            if (status == ThreadReference.THREAD_STATUS_SLEEPING
                    || status == ThreadReference.THREAD_STATUS_WAIT) {
                isInterrupted = true;
                thread.interrupt();
            }
            blocked = await(over, System.nanoTime() + ENDING_MS / TRIES * 1_000_000L);
        }
        if (ending == null) await(over, System.nanoTime() + ENDING_MS * 1_000_000L);
        else if (isSafe) ending.enable();
        String late = "it did not return in " + seconds + " s";
        if (over.getCount() == 0)
            return late + ", and was ended; what it has changed stays changed";
        thread.suspend();
        isLeftRunning = true;
        return (blocked == null ? late + whereItIs() : blocked)
                + ". That cannot be interrupted: the call "
                + (isSafe ? "is ended" : "runs to its end")
                + " when it wakes, after the program is resumed. Until then this thread takes no"
                + " other call";
    }

    private void throwIfItRuns() {
        thread.suspend();
        try {
            if (thread.status() == ThreadReference.THREAD_STATUS_RUNNING
                    && !thread.frame(0).location().method().isNative()) throwIntoIt();
        } catch (IncompatibleThreadStateException moved) {
            // The next try gives another chance.
        } finally {
            thread.resume();
        }
    }

    private void throwIntoIt() {
        try {
            int added = thread.frameCount() - height;
            if (error == null || added <= 0) return;
            if (thread.frames(0, Math.min(added, 32)).stream()
                    .anyMatch(x -> x.location().declaringType().name().startsWith(LOCKS))) return;
            // The JVM interrupts a thread that it throws into.
            isInterrupted = true;
            thread.stop(error);
            // Its `finally` blocks must be left to run.
            ending.disable();
        } catch (IncompatibleThreadStateException | InvalidTypeException refused) {
            // The next instruction gives another chance.
        }
    }

    private String whereItIs() {
        try {
            List<StackFrame> frames = thread.frames(0, Math.min(thread.frameCount() - height, 64));
            int own = Frames.own(frames);
            return frames.isEmpty()
                    ? ""
                    : ", and is in " + Frames.function(frames.get(Math.max(own - 1, 0)).location());
        } catch (IncompatibleThreadStateException unknown) {
            return "";
        }
    }

    private RuntimeException refusal(Throwable cause) {
        if (cause instanceof InvocationException)
            return RequestError.threw(((InvocationException) cause).exception());
        if (cause instanceof IncompatibleThreadStateException) {
            String what =
                    "the JVM runs a call only in a thread that has stopped at a probe or after a step";
            return new RequestError(
                    "not_stopped", what, "Take a step with `control`, or stop at a probe");
        }
        if (cause instanceof RuntimeException) return (RuntimeException) cause;
        return RequestError.unreadable("the JVM refused the call: " + cause.getMessage());
    }
}
