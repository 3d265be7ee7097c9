import com.sun.jdi.*;

import java.util.*;
import java.util.function.Supplier;
import java.util.stream.*;

/** The program's threads, virtual or not. They go by the id that Java gives them. */
final class Threads {
    private static final Set<String> THE_JVMS_OWN = Set.of("system", "InnocuousThreadGroup");

    private final VirtualMachine vm;

    /** Finding virtual threads takes a walk over the heap, so the last ones are remembered. */
    private final Map<Object, ThreadReference> virtual = new HashMap<>();

    private ThreadReference latest;

    Threads(VirtualMachine vm) {
        this.vm = vm;
    }

    static long id(ThreadReference thread) {
        return ((LongValue) Mirrors.field(thread, "tid")).value();
    }

    static Map<String, Object> title(ThreadReference thread) {
        String kind = VirtualThreads.isOne(thread) ? "virtual thread" : "thread";
        return Json.of("id", id(thread), "name", thread.name(), "kind", kind);
    }

    void remember(ThreadReference thread) {
        latest = thread;
    }

    ThreadReference mostRelevant() {
        List<ThreadReference> platform = platform();
        Stream<Supplier<Stream<ThreadReference>>> inTurn =
                Stream.of(
                        () -> Stream.ofNullable(latest).filter(Threads::isThePrograms),
                        platform::stream,
                        () -> virtual(new ArrayList<>()).stream().map(x -> x.thread));
        return inTurn.flatMap(Supplier::get)
                .filter(
                        x ->
                                Frames.range(x, 0, 64).stream()
                                        .anyMatch(frame -> !Mirrors.isLibrary(frame.location())))
                .findFirst()
                .orElse(platform.get(0));
    }

    List<ThreadReference> platform() {
        return vm.allThreads().stream()
                .filter(x -> isThePrograms(x) && !VirtualThreads.isOne(x))
                .sorted(Comparator.comparing(Threads::id))
                .collect(Collectors.toList());
    }

    /** Adds to `notes` if some are missing. */
    List<Suspended> virtual(List<String> notes) {
        virtual.clear();
        try {
            VirtualThreads all = VirtualThreads.of(vm);
            if (all == null) return List.of();
            List<Suspended> living = all.living();
            if (all.hasMore)
                notes.add("only " + VirtualThreads.MOST + " virtual threads were read");
            living.forEach(each -> virtual.put(each.id, each.thread));
            return living;
        } catch (NullPointerException
                | ClassCastException
                | UnsupportedOperationException unknown) {
            notes.add("virtual threads are missing, because this JVM does not tell: " + unknown);
            return List.of();
        }
    }

    ThreadReference find(Object wanted) {
        if (wanted == null) return mostRelevant();
        if (latest != null && wanted.equals(id(latest))) return latest;
        if (virtual.containsKey(wanted) && isThePrograms(virtual.get(wanted)))
            return virtual.get(wanted);
        List<ThreadReference> all = platform();
        for (ThreadReference thread : all) if (wanted.equals(id(thread))) return thread;
        Stream<Long> others = virtual(new ArrayList<>()).stream().map(x -> x.id);
        if (virtual.containsKey(wanted)) return virtual.get(wanted);
        Stream<Long> ids = Stream.concat(all.stream().map(Threads::id), others).limit(20);
        String nextStep = "Its threads: " + ids.map(x -> "" + x).collect(Collectors.joining(", "));
        throw new RequestError("not_found", "there is no thread " + wanted, nextStep);
    }

    private static boolean isThePrograms(ThreadReference thread) {
        try {
            if (thread.status() == ThreadReference.THREAD_STATUS_ZOMBIE) return false;
            ThreadGroupReference group = thread.threadGroup();
            return group != null && !THE_JVMS_OWN.contains(group.name());
        } catch (ObjectCollectedException | IllegalThreadStateException ended) {
            return false;
        }
    }
}
