import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.concurrent.*;
import java.util.function.Consumer;

/** Hands each event to the handler that its request carries. Only the event's thread waits. */
final class Events {
    /** Those of other threads that came while a handler waited for a call. */
    private static final Deque<EventSet> PUT_OFF = new ArrayDeque<>();

    static void enable(EventRequest request, Consumer<Event> handler) {
        request.putProperty(Events.class, handler);
        request.setSuspendPolicy(EventRequest.SUSPEND_EVENT_THREAD);
        request.enable();
    }

    static void deleteAll(EventRequestManager manager) {
        List<EventRequest> all = new ArrayList<>(manager.breakpointRequests());
        all.addAll(manager.classPrepareRequests());
        all.addAll(manager.exceptionRequests());
        all.addAll(manager.methodExitRequests());
        all.addAll(manager.modificationWatchpointRequests());
        all.addAll(manager.stepRequests());
        manager.deleteEventRequests(all);
    }

    /** Handles events until the JVM ends. Events and requests hold the lock of `session`. */
    static void pump(VirtualMachine vm, Session session) {
        try {
            while (true) {
                EventSet set = PUT_OFF.isEmpty() ? vm.eventQueue().remove() : PUT_OFF.poll();
                synchronized (session) {
                    set.forEach(Events::handle);
                    session.stops.showNext();
                    set.resume();
                }
            }
        } catch (VMDisconnectedException | InterruptedException ended) {
            synchronized (session) {
                Main.send(Json.of("event", "exiting", "placements", session.placements()));
                Runtime.getRuntime().halt(0);
            }
        }
    }

    /**
     * For a handler: calls a method of the JDK's in its event's thread, where no probe fires.
     * Returns null if that fails. The thread's frames must be fetched again afterwards.
     */
    static Value invoke(ThreadReference thread, ObjectReference receiver, Method method) {
        // At another thread's stop, this one would not run.
        if (thread.suspendCount() != 1) return null;
        FutureTask<Value> task =
                new FutureTask<>(() -> Invocation.inTheThread(thread, receiver, method, List.of()));
        new Thread(task, "call").start();
        try {
            while (true) {
                try {
                    return task.get(5, TimeUnit.MILLISECONDS);
                } catch (TimeoutException running) {
                    EventSet set = thread.virtualMachine().eventQueue().remove(1);
                    if (set == null) continue;
                    // Another thread could hold a lock that the call needs, as for loading a class.
                    set.stream()
                            .filter(x -> x instanceof ClassPrepareEvent)
                            .forEach(Events::handle);
                    if (set.stream()
                            .allMatch(x -> x instanceof ClassPrepareEvent || isOf(thread, x)))
                        set.resume();
                    else PUT_OFF.add(set);
                }
            }
        } catch (ExecutionException | InterruptedException failed) {
            return null;
        }
    }

    private static boolean isOf(ThreadReference thread, Event event) {
        return event instanceof LocatableEvent && ((LocatableEvent) event).thread().equals(thread);
    }

    @SuppressWarnings("unchecked")
    private static void handle(Event event) {
        EventRequest request = event.request();
        try {
            if (request != null && request.isEnabled() && !Invocation.hides(event))
                ((Consumer<Event>) request.getProperty(Events.class)).accept(event);
        } catch (VMDisconnectedException ended) {
            throw ended;
        } catch (RuntimeException defect) {
            // The program must not be left suspended for a fault of ours.
            Main.note("the JDI helper passed over an event after " + defect);
        }
    }
}
