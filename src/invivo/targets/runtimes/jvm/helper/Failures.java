import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.Consumer;
import java.util.stream.*;

/**
 * Uncaught exceptions and failing tests, with the frames in which they were thrown.
 *
 * <p>Those frames are gone once a `finally`, a wrapper or a test runner has caught the exception,
 * so each throw is noted while that stays cheap, and described only if it comes to matter.
 */
final class Failures {
    private static final int DEEPEST = 256, MAX_KEPT = 64, MAX_CAUSES = 4, MAX_REPORTED = 32;
    /** Tests that fail in one place with one type of error leave room for other causes. */
    private static final int MAX_OF_A_CAUSE = 3, MAX_REPEATS = 12;
    private static final long FREE_NANOS = 2_000_000_000L;

    /** A runner only passes on what a test has thrown, several times for each failure. */
    private static final List<String> RUNNERS =
            List.of(
                    "org.junit.platform.*",
                    "org.junit.jupiter.engine.*",
                    "org.junit.runners.*",
                    "org.junit.internal.runners.*");

    /** The methods whose last argument has ended a thread, a test or the JVM. */
    private static final Map<String, String> VERDICTS =
            Map.of(
                    "java.lang.Thread", "dispatchUncaughtException",
                    "org.junit.runner.notification.Failure", "<init>",
                    "org.junit.platform.engine.TestExecutionResult", "failed",
                    "java.lang.Shutdown", "exit");

    private static final class Throw {
        List<Location> places;
        Map<Integer, Map<String, Value>> variables;
        String cause;
        boolean isCut;

        Stream<ObjectReference> objects() {
            return variables.values().stream()
                    .flatMap(x -> x.values().stream())
                    .filter(x -> x instanceof ObjectReference)
                    .map(x -> (ObjectReference) x);
        }
    }

    private final VirtualMachine vm;
    private final Map<String, Object> limits;
    private final Map<Long, Throw> noted = new LinkedHashMap<>();
    private final long began = System.nanoTime();
    private final Map<String, Integer> testsByCause = new HashMap<>();
    private final List<EventRequest> testVerdicts = new ArrayList<>();
    private ExceptionRequest everyThrow, everyAssertion;
    private long spent, lastReported;
    private int reported, repeats;

    Failures(VirtualMachine vm, boolean notesEveryThrow, Map<String, Object> limits) {
        this.vm = vm;
        this.limits = limits;
        everyThrow = notesEveryThrow ? request(null, true) : null;
        if (everyThrow == null) request(null, false);
        for (String name : VERDICTS.keySet()) {
            ClassPrepareRequest request = vm.eventRequestManager().createClassPrepareRequest();
            request.addClassFilter(name);
            Events.enable(request, event -> hook(((ClassPrepareEvent) event).referenceType()));
            vm.classesByName(name).forEach(this::hook);
        }
    }

    static String message(ObjectReference error) {
        String text = Mirrors.text(Mirrors.field(error, "detailMessage"));
        return text.substring(0, Math.min(text.length(), 1000));
    }

    private ExceptionRequest request(ReferenceType type, boolean areCaught) {
        ExceptionRequest request =
                vm.eventRequestManager()
                        .createExceptionRequest(type, areCaught, type == null);
        if (areCaught) RUNNERS.forEach(request::addClassExclusionFilter);
        Events.enable(request, timed(event -> note((ExceptionEvent) event)));
        return request;
    }

    private void hook(ReferenceType type) {
        for (Method method : type.methodsByName(VERDICTS.get(type.name()))) {
            // The constructors that are listed include that of Object.
            if (!method.declaringType().equals(type)) continue;
            EventRequest request =
                    vm.eventRequestManager().createBreakpointRequest(method.location());
            if (method.name().equals("exit"))
                Events.enable(request, event -> reportExit((BreakpointEvent) event));
            else Events.enable(request, timed(event -> report((BreakpointEvent) event)));
            if (type.name().startsWith("org.junit.")) testVerdicts.add(request);
        }
    }

    private Consumer<Event> timed(Consumer<Event> handler) {
        return event -> {
            long start = System.nanoTime();
            handler.accept(event);
            spent += System.nanoTime() - start;
            if (spent > FREE_NANOS + (start - began) / 10) economise();
        };
    }

    /** First only failed assertions are noted, which few programs catch, and then none. */
    private void economise() {
        EventRequestManager requests = vm.eventRequestManager();
        if (everyThrow != null) {
            requests.deleteEventRequest(everyThrow);
            everyThrow = null;
            request(null, false);
            for (ReferenceType type : vm.classesByName("java.lang.AssertionError"))
                everyAssertion = request(type, true);
            spent -= FREE_NANOS / 2;
        } else if (everyAssertion != null) {
            requests.deleteEventRequest(everyAssertion);
            everyAssertion = null;
            requests.deleteEventRequests(testVerdicts);
            testVerdicts.clear();
        }
    }

    private void note(ExceptionEvent event) {
        ObjectReference error = event.exception();
        if (noted.containsKey(error.uniqueID()) || isRoutine(event) || isAWrapper(event)) return;
        List<StackFrame> frames = Frames.range(event.thread(), 0, DEEPEST);
        Throw thrown = new Throw();
        thrown.places = Frames.places(frames);
        thrown.cause = error.referenceType().name();
        if (!frames.isEmpty()) {
            Location place = thrown.places.get(Frames.own(frames));
            thrown.cause += " " + place.declaringType().name() + ":" + place.lineNumber();
        }
        thrown.variables =
                isWellKnown(thrown.cause)
                        ? Map.of()
                        : Frames.firstVariables(frames, Frames.WITH_VALUES);
        thrown.isCut = frames.size() == DEEPEST;
        thrown.objects().forEach(ObjectReference::disableCollection);
        noted.put(error.uniqueID(), thrown);
        if (noted.size() > MAX_KEPT)
            noted.remove(noted.keySet().iterator().next())
                    .objects()
                    .forEach(ObjectReference::enableCollection);
    }

    /** Whether another test with this cause would go unreported. */
    private boolean isWellKnown(String cause) {
        int tests = testsByCause.getOrDefault(cause, 0);
        return tests >= MAX_OF_A_CAUSE || tests > 0 && repeats >= MAX_REPEATS;
    }

    /** Reflection wraps what a test has thrown, and the runner unwraps it. */
    private boolean isAWrapper(ExceptionEvent event) {
        return !testsByCause.isEmpty()
                && event.catchLocation() != null
                && event.catchLocation().declaringType().name().startsWith("org.junit.")
                && event.exception().referenceType().name().endsWith("InvocationTargetException");
    }

    /** Class loaders ask each other by throwing. */
    private static boolean isRoutine(ExceptionEvent event) {
        return event.catchLocation() != null
                && event.catchLocation().declaringType().name().endsWith("ClassLoader");
    }

    private void report(BreakpointEvent event) {
        ThreadReference thread = event.thread();
        List<Value> arguments = Frames.range(thread, 0, 1).get(0).getArgumentValues();
        ObjectReference error = (ObjectReference) arguments.get(arguments.size() - 1);
        // JUnit 5 hears again what JUnit 4 has reported.
        if (error == null || error.uniqueID() == lastReported || isAnAssumption(error)) return;
        Throw thrown = noted.get(error.uniqueID());
        boolean isTest = !event.location().declaringType().name().equals("java.lang.Thread");
        if (isTest) {
            String cause = thrown == null ? error.referenceType().name() : thrown.cause;
            if (isWellKnown(cause)) return;
            if (testsByCause.merge(cause, 1, Integer::sum) > 1) repeats++;
        }
        lastReported = error.uniqueID();
        if (++reported > MAX_REPORTED) {
            vm.eventRequestManager().deleteEventRequests(testVerdicts);
            testVerdicts.clear();
            return;
        }
        Map<String, Object> failure = describe(error);
        List<Object> causes = new ArrayList<>();
        for (ObjectReference cause = causeOf(error);
                cause != null && causes.size() < MAX_CAUSES;
                cause = causeOf(cause)) {
            causes.add(Json.with(describe(cause), "relation", "caused by"));
        }
        String partial =
                thrown == null
                        ? everyThrow != null
                                ? "the test runner threw it"
                                : "its throw was not seen, as the program throws too often to note each"
                        : thrown.isCut ? "no more was recorded" : "";
        Json.with(
                failure,
                "causes", causes,
                "overflow", Mirrors.isA(error, "java.lang.StackOverflowError"),
                "priority", isTest ? "test" : thread.name().equals("main") ? "fatal" : "survived",
                "thread",
                Json.with(
                        Threads.title(thread),
                        "frames", failure.remove("frames"),
                        "partial", partial));
        if (isTest) {
            failure.put("test", JUnit.testAt(thread, arguments).orElseGet(() -> testName(thrown)));
            failure.put("compared", JUnit.comparedIn(error));
        }
        if (thrown != null) {
            for (int index : thrown.variables.keySet())
                Frames.notes(thrown.places.get(index)).forEach(Main::note);
        }
        // The last use of this thread's frames, since a call makes them invalid.
        failure.put("message", helpfulMessage(error, thread));
        Main.send(Json.of("event", "failure", "failure", failure));
    }

    /** An exit in the middle of a test. It goes by its class, which is all that Surefire knows. */
    private void reportExit(BreakpointEvent event) {
        List<StackFrame> frames = Frames.range(event.thread(), 0, DEEPEST);
        List<Location> places = Frames.places(frames);
        Optional<Location> test = JUnit.calledByIt(places);
        if (test.isEmpty()) return;
        Object described =
                Frames.describe(places, Frames.firstVariables(frames, Frames.WITH_VALUES), limits);
        Map<String, Object> failure =
                Json.of(
                        "type", "System.exit",
                        "message", "exit status " + frames.get(0).getArgumentValues().get(0),
                        "priority", "test",
                        "test", Mirrors.shortName(test.get().declaringType().name()),
                        "thread", Json.with(Threads.title(event.thread()), "frames", described));
        Main.send(Json.of("event", "failure", "failure", failure));
    }

    private Map<String, Object> describe(ObjectReference error) {
        Throw thrown = noted.get(error.uniqueID());
        Object frames =
                thrown == null
                        ? List.of()
                        : Frames.describe(thrown.places, thrown.variables, limits);
        return Json.of(
                "type", Mirrors.shortName(error.type().name()),
                "message", message(error),
                "frames", frames);
    }

    private static boolean isAnAssumption(ObjectReference error) {
        return Mirrors.isA(error, "org.junit.internal.AssumptionViolatedException");
    }

    private static ObjectReference causeOf(ObjectReference error) {
        boolean isReflective = Mirrors.isA(error, "java.lang.reflect.InvocationTargetException");
        Value cause = Mirrors.field(error, isReflective ? "target" : "cause");
        return error.equals(cause) ? null : (ObjectReference) cause;
    }

    private static String testName(Throw thrown) {
        return Stream.ofNullable(thrown)
                .flatMap(x -> x.places.stream())
                .filter(x -> !Mirrors.isLibrary(x))
                .reduce((inner, outer) -> outer)
                .map(x -> (String) Frames.describe(x, 0).get("function"))
                .orElse("a test");
    }

    /**
     * The JVM words a null pointer's message only when it is asked. That runs none of the program.
     */
    private static String helpfulMessage(ObjectReference error, ThreadReference thread) {
        ReferenceType type = error.referenceType();
        if (!type.name().equals("java.lang.NullPointerException")) return message(error);
        try {
            Method method = type.methodsByName("getMessage").get(0);
            return Mirrors.text(
                    error.invokeMethod(
                            thread, method, List.of(), ObjectReference.INVOKE_SINGLE_THREADED));
        } catch (InvalidTypeException
                | ClassNotLoadedException
                | IncompatibleThreadStateException
                | InvocationException failed) {
            return message(error);
        }
    }
}
