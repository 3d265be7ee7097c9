import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.Consumer;

/** Hands each event to the handler that its request carries. Only the event's thread waits. */
final class Events {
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
                EventSet set = vm.eventQueue().remove();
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
