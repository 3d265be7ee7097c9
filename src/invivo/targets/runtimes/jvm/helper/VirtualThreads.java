import com.sun.jdi.*;

import java.util.*;
import java.util.concurrent.*;
import java.util.function.Function;
import java.util.stream.*;

/** The virtual threads, which the JVM does not list. They are found as objects on its heap. */
final class VirtualThreads {
    static final int MOST = 20_000;

    private static final String CLASS = "java.lang.VirtualThread";
    private static final int STATE_BITS = 0xff;

    /** Each reading waits for an answer from the JVM, so several are asked for at once. */
    private static final ForkJoinPool READERS = new ForkJoinPool(8);

    private final ReferenceType type;
    private final Map<Integer, String> states = new HashMap<>();
    private final List<Field> fields;

    /** More were found than are read. */
    boolean hasMore;

    private VirtualThreads(ReferenceType type) {
        this.type = type;
        fields =
                Stream.of("tid", "state", "name", "parkBlocker", "carrierThread", "container")
                        .map(x -> Objects.requireNonNull(Mirrors.fieldNamed(type, x), x))
                        .collect(Collectors.toList());
        // Their numbers differ between versions.
        String names = "NEW|TERMINATED|(TIMED_)?(PARKED|PINNED|WAIT)|BLOCKED";
        for (Field each : type.fields()) {
            if (each.isStatic() && each.name().matches(names))
                states.put(((IntegerValue) type.getValue(each)).value(), each.name());
        }
    }

    /** Null if the program has never made one. */
    static VirtualThreads of(VirtualMachine vm) {
        return vm.classesByName(CLASS).stream()
                .filter(ReferenceType::isInitialized)
                .findFirst()
                .map(VirtualThreads::new)
                .orElse(null);
    }

    static boolean isOne(ThreadReference thread) {
        return thread.referenceType().name().equals(CLASS);
    }

    static <T, R> List<R> readEach(List<T> items, Function<T, R> reading) {
        return READERS.submit(
                        () -> items.parallelStream().map(reading).collect(Collectors.toList()))
                .join();
    }

    /** Those that have started and not ended, in the order of their ids. */
    List<Suspended> living() {
        List<ObjectReference> found = type.instances(MOST + 1);
        hasMore = found.size() > MOST;
        return readEach(found.subList(0, Math.min(found.size(), MOST)), this::read).stream()
                .filter(Objects::nonNull)
                .sorted(Comparator.comparing(x -> x.id))
                .collect(Collectors.toList());
    }

    private Suspended read(ObjectReference object) {
        Map<Field, Value> read;
        try {
            read = object.getValues(fields);
        } catch (ObjectCollectedException ended) {
            return null;
        }
        List<Value> values = fields.stream().map(read::get).collect(Collectors.toList());
        String state = states.getOrDefault(((IntegerValue) values.get(1)).value() & STATE_BITS, "");
        if (state.equals("NEW") || state.equals("TERMINATED")) return null;
        long id = ((LongValue) values.get(0)).value();
        Suspended found = new Suspended((ThreadReference) object, id, Mirrors.text(values.get(2)));
        found.isVirtual = true;
        found.blocker = (ObjectReference) values.get(3);
        found.carrier = (ThreadReference) values.get(4);
        found.container = values.get(5);
        if (state.isEmpty()) found.state = stateWhileItRuns(found);
        else if (state.equals("BLOCKED")) found.state = state;
        else found.state = state.startsWith("TIMED") ? "TIMED_WAITING" : "WAITING";
        return found;
    }

    /** One that cannot leave its carrier blocks that, and is still running by its own state. */
    private static String stateWhileItRuns(Suspended virtual) {
        if (virtual.carrier == null) return "RUNNABLE";
        int status = virtual.thread.status();
        if (status == ThreadReference.THREAD_STATUS_MONITOR) return "BLOCKED";
        // JDI does not tell whether the wait has a timeout, so the stack must.
        return status == ThreadReference.THREAD_STATUS_RUNNING ? "RUNNABLE" : "";
    }
}
