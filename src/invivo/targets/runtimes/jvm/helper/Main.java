import com.sun.jdi.*;
import com.sun.jdi.connect.*;
import com.sun.jdi.event.*;

import java.io.*;
import java.util.*;

/**
 * invivo's JDI helper, for one JVM. It speaks JSON lines on its own streams.
 *
 * <p>It detaches when its input ends. If it is killed, the JVM sees its connection close, drops
 * all requests and resumes.
 */
public final class Main {
    private static final int START_EVENT_MS = 100;
    private static final int LAST_EVENTS_MS = 50;
    private static final PrintStream OUT =
            new PrintStream(new FileOutputStream(FileDescriptor.out));
    private static final Set<String> NOTED = new HashSet<>();

    private ListeningConnector listener;
    private Map<String, Connector.Argument> listening;
    private VirtualMachine vm;
    private Session session;

    public static void main(String[] libraries) throws IOException, InterruptedException {
        Mirrors.libraries = List.of(libraries);
        Main main = new Main();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) send(main.reply(Json.parse(line)));
        try {
            if (main.vm != null) main.detach();
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    static synchronized void send(Map<String, Object> message) {
        OUT.print(Json.write(message, new StringBuilder()).append('\n'));
    }

    static void note(String text) {
        if (NOTED.add(text)) send(Json.of("event", "note", "text", text));
    }

    /**
     * The JVM's debug agent can suspend a thread for an event after it has resumed all threads for
     * a closed connection. So no event may be on its way when the connection closes.
     */
    private void detach() throws InterruptedException {
        synchronized (session) {
            Events.deleteAll(vm.eventRequestManager());
        }
        Thread.sleep(LAST_EVENTS_MS);
        vm.dispose();
    }

    private Map<String, Object> reply(Map<String, Object> message) {
        RequestError error;
        try {
            String request = (String) message.get("request");
            Object result = dispatch(request, Json.map(message.get("arguments")));
            return Json.of("id", message.get("id"), "result", result);
        } catch (RequestError refused) {
            error = refused;
        } catch (VMDisconnectedException ended) {
            error = new RequestError("not_found", "the JVM has ended", "`events` has its history");
        } catch (java.net.ConnectException closed) {
            error = new RequestError("not_found", "connection refused", "Check the port");
        } catch (IOException failed) {
            String what = "no JDWP connection: " + failed.getMessage();
            String nextStep = "Check that it is a JVM's debug port, with no other debugger";
            error = new RequestError("engine_failed", what, nextStep);
        } catch (Exception | StackOverflowError defect) {
            String what = "the JDI helper failed with " + defect;
            error = new RequestError("engine_failed", what, "Call again, or `detach`");
        }
        Object fields =
                Json.of(
                        "code", error.code,
                        "what", error.getMessage(),
                        "next_step", error.nextStep);
        return Json.of("id", message.get("id"), "error", fields);
    }

    private Object dispatch(String request, Map<String, Object> arguments) throws Exception {
        VirtualMachineManager manager =
                request.matches("listen|connect") ? Bootstrap.virtualMachineManager() : null;
        switch (request) {
            case "listen":
                listener = named(manager.listeningConnectors(), "SocketListen");
                listening = filled(listener, arguments);
                return listener.startListening(listening).replaceFirst(".*:", "");
            case "accept":
                begin(listener.accept(listening), 0);
                listener.stopListening(listening);
                return null;
            case "connect":
                String name = arguments.containsKey("pid") ? "ProcessAttach" : "SocketAttach";
                AttachingConnector connector = named(manager.attachingConnectors(), name);
                begin(connector.attach(filled(connector, arguments)), START_EVENT_MS);
                return null;
            default:
                return session.dispatch(request, arguments);
        }
    }

    /**
     * Only a JVM that has waited for its debugger sends a first event. A patience of 0 has no end.
     */
    private void begin(VirtualMachine connected, int patienceMs) throws InterruptedException {
        vm = connected;
        session = new Session(vm);
        EventSet first = vm.eventQueue().remove(patienceMs);
        if (first != null) {
            if (first.suspendPolicy() != com.sun.jdi.request.EventRequest.SUSPEND_NONE)
                session.stops.suspendAtStart(((VMStartEvent) first.iterator().next()).thread());
            first.resume();
        }
        new Thread(() -> Events.pump(vm, session), "events").start();
    }

    private static <T extends Connector> T named(List<T> connectors, String name) {
        return connectors.stream().filter(x -> x.name().endsWith(name)).findFirst().orElseThrow();
    }

    private static Map<String, Connector.Argument> filled(
            Connector connector, Map<String, Object> values) {
        Map<String, Connector.Argument> arguments = connector.defaultArguments();
        values.forEach((name, value) -> arguments.get(name).setValue(value.toString()));
        return arguments;
    }
}
