import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.*;

/**
 * The latest throws. Their frames are gone, and their objects may have changed, once a `finally`, a
 * wrapper or a test runner has caught the exception. So each is noted while that stays cheap.
 */
final class ThrowLog {
    private static final int MAX_KEPT = 64, FIRST_FRAMES = 12;
    private static final long FREE_NANOS = 2_000_000_000L;

    /**
     * Objects are read for every throw until this many values are read, and then for new stacks.
     */
    private static final int VALUES_FOR_ANY = 1000, VALUES_FOR_NEW = 5000, MORE_EACH_SECOND = 100;

    private static final int THROWS_OF_A_NEW_STACK = 3, MOST_STACKS = 10_000;

    /** How often the classes that throw most are left out, before all caught throws are. */
    private static final int EXCLUSIONS = 2;

    /** A runner only passes on what a test has thrown, several times for each failure. */
    private static final List<String> RUNNERS =
            List.of(
                    "org.junit.platform.*",
                    "org.junit.jupiter.engine.*",
                    "org.junit.runners.*",
                    "org.junit.internal.runners.*");

    private final VirtualMachine vm;
    private final Map<String, Object> limits;
    private final Map<Long, Throw> noted = new LinkedHashMap<>();
    private final Map<Integer, Integer> throwsByStack = new HashMap<>();
    private final Map<String, Integer> throwsByClass = new HashMap<>();
    private final List<String> excluded = new ArrayList<>(RUNNERS);
    private final long began = System.nanoTime();
    private ExceptionRequest everyThrow, everyAssertion;
    private long spent, valuesRead;
    private int exclusions;

    /** Whether a failure with this cause would go unreported. */
    Predicate<String> isWellKnown = cause -> false;

    boolean hasFailedTests;
    Runnable whenOutOfTime = () -> {};

    ThrowLog(VirtualMachine vm, boolean notesEveryThrow, Map<String, Object> limits) {
        this.vm = vm;
        this.limits = limits;
        request(null, false, List.of());
        if (notesEveryThrow) everyThrow = request(null, true, excluded);
    }

    /** Null if it was not seen. */
    Throw of(ObjectReference error) {
        return noted.get(error.uniqueID());
    }

    boolean seesEveryThrow() {
        return everyThrow != null && exclusions == 0;
    }

    /** Counts the handler's time against the limit. */
    Consumer<Event> timed(Consumer<Event> handler) {
        return event -> {
            long start = System.nanoTime();
            handler.accept(event);
            spent += System.nanoTime() - start;
            if (spent > FREE_NANOS + (start - began) / 10) economise();
        };
    }

    private ExceptionRequest request(ReferenceType type, boolean areCaught, List<String> excluded) {
        ExceptionRequest request =
                vm.eventRequestManager().createExceptionRequest(type, areCaught, !areCaught);
        excluded.forEach(request::addClassExclusionFilter);
        Events.enable(request, timed(event -> note((ExceptionEvent) event)));
        return request;
    }

    /**
     * First the classes that throw most are left out. Then only failed assertions are noted, which
     * few programs catch, and then no caught throw.
     */
    private void economise() {
        EventRequestManager requests = vm.eventRequestManager();
        if (everyThrow != null) {
            if (exclusions == 0) {
                for (ReferenceType type : vm.classesByName("java.lang.AssertionError"))
                    everyAssertion = request(type, true, RUNNERS);
            }
            int all = throwsByClass.values().stream().mapToInt(x -> x).sum();
            throwsByClass.forEach(
                    (name, count) -> {
                        if (count * 10 >= all) excluded.add(name);
                    });
            throwsByClass.clear();
            ExceptionRequest old = everyThrow;
            everyThrow = exclusions++ < EXCLUSIONS ? request(null, true, excluded) : null;
            requests.deleteEventRequest(old);
            spent -= FREE_NANOS / 4;
        } else if (everyAssertion != null) {
            requests.deleteEventRequest(everyAssertion);
            everyAssertion = null;
            whenOutOfTime.run();
        }
    }

    private void note(ExceptionEvent event) {
        ObjectReference error = event.exception();
        throwsByClass.merge(event.location().declaringType().name(), 1, Integer::sum);
        Throw known = of(error);
        // One object can be thrown many times from one place.
        if (known != null && (known.isARethrow || !known.places.get(0).equals(event.location())))
            return;
        if (isRoutine(event) || isAWrapper(event)) return;
        // A test runner's stack is deep, and the first frames tell whether the rest is needed.
        List<StackFrame> frames = Frames.range(event.thread(), 0, FIRST_FRAMES);
        if (frames.isEmpty()) return;
        Throw thrown = new Throw(error, frames);
        if (frames.size() == FIRST_FRAMES && !isWellKnown.test(thrown.cause)) {
            frames = Frames.range(event.thread(), 0, Throw.DEEPEST);
            thrown = new Throw(error, frames);
        }
        thrown.isARethrow = Throwables.isARethrow(event.location());
        if (!isWellKnown.test(thrown.cause)) {
            long before = Values.rendered;
            if (deservesASnapshot(thrown, event.catchLocation())) thrown.readAll(frames, limits);
            else thrown.readVariables(frames, event.catchLocation() != null);
            valuesRead += Values.rendered - before;
        }
        if (known != null) noted.remove(error.uniqueID()).release();
        noted.put(error.uniqueID(), thrown);
        if (noted.size() > MAX_KEPT) noted.remove(noted.keySet().iterator().next()).release();
    }

    private boolean deservesASnapshot(Throw thrown, Location handler) {
        if (throwsByStack.size() > MOST_STACKS) throwsByStack.clear();
        int count = throwsByStack.merge(Objects.hash(thrown.cause, thrown.places), 1, Integer::sum);
        long counted = valuesRead - (System.nanoTime() - began) / 1_000_000_000 * MORE_EACH_SECOND;
        if (counted < VALUES_FOR_ANY) return true;
        return count <= THROWS_OF_A_NEW_STACK
                && (counted < VALUES_FOR_NEW || leavesTheUsersCode(thrown, handler));
    }

    /** As the exception of a failing test does. */
    private static boolean leavesTheUsersCode(Throw thrown, Location handler) {
        return handler == null
                || thrown.places.stream()
                        .dropWhile(x -> !x.method().equals(handler.method()))
                        .allMatch(Mirrors::isLibrary);
    }

    /** Reflection wraps what a test has thrown, and the runner unwraps it. */
    private boolean isAWrapper(ExceptionEvent event) {
        return hasFailedTests
                && event.catchLocation() != null
                && event.catchLocation().declaringType().name().startsWith("org.junit.")
                && event.exception().referenceType().name().endsWith("InvocationTargetException");
    }

    /** Class loaders ask each other by throwing. */
    private static boolean isRoutine(ExceptionEvent event) {
        return event.catchLocation() != null
                && event.catchLocation().declaringType().name().endsWith("ClassLoader");
    }
}
