import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** The program's threads, and what each waits for. They go by the id that Java gives them. */
final class Threads {
    private static final byte MONITOR_ENTER = (byte) 0xC2;
    private static final Set<String> THE_JVMS_OWN = Set.of("system", "InnocuousThreadGroup");

    private final VirtualMachine vm;

    /** The JVM lists no virtual thread, so those that stopped are remembered. */
    private ThreadReference latest;

    Threads(VirtualMachine vm) {
        this.vm = vm;
    }

    static long id(ThreadReference thread) {
        return ((LongValue) Mirrors.field(thread, "tid")).value();
    }

    static Map<String, Object> title(ThreadReference thread) {
        return Json.of("id", id(thread), "name", thread.name());
    }

    void remember(ThreadReference thread) {
        latest = thread;
    }

    ThreadReference mostRelevant() {
        List<ThreadReference> all = all();
        return Stream.concat(Stream.ofNullable(latest).filter(all::contains), all.stream())
                .filter(
                        x ->
                                Frames.range(x, 0, 64).stream()
                                        .anyMatch(frame -> !Mirrors.isLibrary(frame.location())))
                .findFirst()
                .orElse(all.get(0));
    }

    List<ThreadReference> all() {
        return Stream.concat(vm.allThreads().stream(), Stream.ofNullable(latest))
                .distinct()
                .filter(Threads::isThePrograms)
                .sorted(Comparator.comparing(Threads::id))
                .collect(Collectors.toList());
    }

    ThreadReference find(Object wanted) {
        if (wanted == null) return mostRelevant();
        if (latest != null && wanted.equals(id(latest))) return latest;
        List<ThreadReference> all = all();
        for (ThreadReference thread : all) if (wanted.equals(id(thread))) return thread;
        Stream<String> ids = all.stream().limit(20).map(x -> "" + id(x));
        String nextStep = "Its threads: " + ids.collect(Collectors.joining(", "));
        throw new RequestError("not_found", "there is no thread " + wanted, nextStep);
    }

    Map<String, Object> describe(ThreadReference thread, int depth, Map<String, Object> limits) {
        List<StackFrame> frames = Frames.range(thread, 0, depth);
        Map<Integer, Map<String, Value>> variables =
                Frames.firstVariables(frames, limits == null ? 0 : Frames.WITH_VALUES);
        List<Location> places = Frames.places(frames);
        if (!places.isEmpty() && thread.status() == ThreadReference.THREAD_STATUS_MONITOR)
            places.set(0, entering(places.get(0)));
        return Json.with(
                title(thread),
                "frames", Frames.describe(places, variables, limits),
                "goes_deeper", Frames.count(thread) > depth,
                "wait", waitOf(thread, frames));
    }

    /** The interpreter moves on before it waits for a monitor, often to the next line. */
    private static Location entering(Location place) {
        int before = (int) place.codeIndex() - 1;
        boolean isPast = before >= 0 && place.method().bytecodes()[before] == MONITOR_ENTER;
        return isPast ? place.method().locationOfCodeIndex(before) : place;
    }

    private static boolean isThePrograms(ThreadReference thread) {
        try {
            if (thread.status() == ThreadReference.THREAD_STATUS_ZOMBIE) return false;
            ThreadGroupReference group = thread.threadGroup();
            return group != null
                    && !THE_JVMS_OWN.contains(group.name())
                    && !thread.name().equals("DestroyJavaVM");
        } catch (ObjectCollectedException | IllegalThreadStateException ended) {
            return false;
        }
    }

    private static Map<String, Object> waitOf(ThreadReference thread, List<StackFrame> frames) {
        List<String> calls =
                frames.stream()
                        .limit(6)
                        .map(x -> x.location().method().name())
                        .collect(Collectors.toList());
        try {
            switch (thread.status()) {
                case ThreadReference.THREAD_STATUS_SLEEPING:
                    return wait("other", "sleep", null);
                case ThreadReference.THREAD_STATUS_MONITOR:
                    ObjectReference monitor = thread.currentContendedMonitor();
                    if (monitor == null) return null;
                    String type = Mirrors.shortName(monitor.type().name());
                    return wait("lock", type, monitor.owningThread());
                case ThreadReference.THREAD_STATUS_WAIT:
                    Value blocker = Mirrors.field(thread, "parkBlocker");
                    if (calls.contains("join") && blocker == null)
                        return wait("thread", "a thread to end", null);
                    if (blocker == null) return wait("other", "Object.wait", null);
                    String what = Mirrors.shortName(blocker.type().name());
                    what = what.replaceFirst("\\.\\w*Sync$", "");
                    if (!what.endsWith("Lock")) {
                        what = what.replaceFirst(".*ConditionObject", "Condition.await");
                        return wait("other", what, null);
                    }
                    // One that gives up after a while is in no deadlock.
                    if (calls.contains("parkNanos")) return wait("lock", what, null);
                    return wait("lock", what, Mirrors.field(blocker, "exclusiveOwnerThread"));
                default:
                    return null;
            }
        } catch (IncompatibleThreadStateException | UnsupportedOperationException unknown) {
            return null;
        }
    }

    private static Map<String, Object> wait(String kind, String what, Value owner) {
        return Json.of(
                "kind", kind,
                "what", what,
                "owner", owner == null ? null : id((ThreadReference) owner));
    }
}
