import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.stream.*;

/** Uncaught exceptions and failing tests, with the frames in which they were thrown. */
final class Failures {
    private static final int MAX_CAUSES = 4, MAX_REPORTED = 32;

    /** Tests that fail in one place with one type of error leave room for other causes. */
    private static final int MAX_OF_A_CAUSE = 3, MAX_REPEATS = 12;

    /** The methods whose last argument has ended a thread, a test or the JVM. */
    private static final Map<String, String> VERDICTS =
            Map.of(
                    "java.lang.Thread", "dispatchUncaughtException",
                    "org.junit.runner.notification.Failure", "<init>",
                    "org.junit.platform.engine.TestExecutionResult", "failed",
                    "java.lang.Shutdown", "exit");

    private final VirtualMachine vm;
    private final Map<String, Object> limits;
    private final ThrowLog log;
    private final Map<String, Integer> testsByCause = new HashMap<>();
    private final List<EventRequest> testVerdicts = new ArrayList<>();
    private long lastReported;
    private int reported, repeats;

    Failures(VirtualMachine vm, boolean notesEveryThrow, Map<String, Object> limits) {
        this.vm = vm;
        this.limits = limits;
        log = new ThrowLog(vm, notesEveryThrow, limits);
        log.isWellKnown = this::isWellKnown;
        log.whenOutOfTime = this::ignoreTests;
        for (String name : VERDICTS.keySet()) {
            ClassPrepareRequest request = vm.eventRequestManager().createClassPrepareRequest();
            request.addClassFilter(name);
            Events.enable(request, event -> hook(((ClassPrepareEvent) event).referenceType()));
            vm.classesByName(name).forEach(this::hook);
        }
    }

    private void hook(ReferenceType type) {
        for (Method method : type.methodsByName(VERDICTS.get(type.name()))) {
            // The constructors that are listed include that of Object.
            if (!method.declaringType().equals(type)) continue;
            EventRequest request =
                    vm.eventRequestManager().createBreakpointRequest(method.location());
            if (method.name().equals("exit"))
                Events.enable(request, event -> reportExit((BreakpointEvent) event));
            else Events.enable(request, log.timed(event -> report((BreakpointEvent) event)));
            if (type.name().startsWith("org.junit.")) testVerdicts.add(request);
        }
    }

    private void ignoreTests() {
        vm.eventRequestManager().deleteEventRequests(testVerdicts);
        testVerdicts.clear();
    }

    /** Whether another test with this cause would go unreported. */
    private boolean isWellKnown(String cause) {
        int tests = testsByCause.getOrDefault(cause, 0);
        return tests >= MAX_OF_A_CAUSE || tests > 0 && repeats >= MAX_REPEATS;
    }

    private void report(BreakpointEvent event) {
        ThreadReference thread = event.thread();
        List<Value> arguments = Frames.range(thread, 0, 1).get(0).getArgumentValues();
        ObjectReference error = (ObjectReference) arguments.get(arguments.size() - 1);
        // JUnit 5 hears again what JUnit 4 has reported.
        if (error == null || error.uniqueID() == lastReported || isAnAssumption(error)) return;
        Throw thrown = log.of(error);
        boolean isTest = !event.location().declaringType().name().equals("java.lang.Thread");
        if (isTest) {
            String cause = thrown == null ? error.referenceType().name() : thrown.cause;
            if (isWellKnown(cause)) return;
            if (testsByCause.merge(cause, 1, Integer::sum) > 1) repeats++;
            log.hasFailedTests = true;
        }
        lastReported = error.uniqueID();
        if (++reported > MAX_REPORTED) {
            ignoreTests();
            return;
        }
        Map<String, Object> failure = describe(error, thread);
        List<Object> causes = new ArrayList<>();
        for (ObjectReference cause = Throwables.cause(error);
                cause != null && causes.size() < MAX_CAUSES;
                cause = Throwables.cause(cause)) {
            causes.add(Json.with(describe(cause, thread), "relation", "caused by"));
        }
        String partial =
                thrown == null
                        ? log.seesEveryThrow()
                                ? "the test runner threw it"
                                : "its throw was not seen, as the program throws too often to note each"
                        : thrown.places.size() == Throw.DEEPEST ? "no more was recorded" : "";
        Json.with(
                failure,
                "causes",
                causes,
                "overflow",
                Mirrors.isA(error, "java.lang.StackOverflowError"),
                "priority",
                isTest ? "test" : thread.name().equals("main") ? "fatal" : "survived",
                "thread",
                Json.with(
                        Threads.title(thread),
                        "frames",
                        failure.remove("frames"),
                        "partial",
                        partial));
        if (isTest) {
            failure.put("test", JUnit.testAt(thread, arguments).orElseGet(() -> testName(thrown)));
            failure.put("compared", JUnit.comparedIn(error));
        }
        if (thrown != null) thrown.notes().forEach(Main::note);
        Main.send(Json.of("event", "failure", "failure", failure));
    }

    /** An exit in the middle of a test. It goes by its class, which is all that Surefire knows. */
    private void reportExit(BreakpointEvent event) {
        List<StackFrame> frames = Frames.range(event.thread(), 0, Throw.DEEPEST);
        List<Location> places = Frames.places(frames);
        Optional<Location> test = JUnit.calledByIt(places);
        if (test.isEmpty()) return;
        Object described =
                Frames.describe(places, Frames.firstVariables(frames, Frames.WITH_VALUES), limits);
        Map<String, Object> failure =
                Json.of(
                        "type",
                        "System.exit",
                        "message",
                        "exit status " + frames.get(0).getArgumentValues().get(0),
                        "priority",
                        "test",
                        "test",
                        Mirrors.shortName(test.get().declaringType().name()),
                        "thread",
                        Json.with(Threads.title(event.thread()), "frames", described));
        Main.send(Json.of("event", "failure", "failure", failure));
    }

    private Map<String, Object> describe(ObjectReference error, ThreadReference thread) {
        Throw thrown = log.of(error);
        List<Map<String, Object>> frames = thrown == null ? List.of() : thrown.frames(limits);
        if (thrown == null || thrown.isARethrow)
            frames = StackTraces.completed(frames, error, thread);
        return Json.of(
                "type", Throwables.type(error),
                "message", helpfulMessage(error, thread),
                "frames", frames);
    }

    private static boolean isAnAssumption(ObjectReference error) {
        return Mirrors.isA(error, "org.junit.internal.AssumptionViolatedException");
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
        if (!type.name().equals("java.lang.NullPointerException")) return Throwables.message(error);
        Value worded = Events.invoke(thread, error, type.methodsByName("getMessage").get(0));
        return worded == null ? Throwables.message(error) : Mirrors.text(worded);
    }
}
