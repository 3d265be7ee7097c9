import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/**
 * All threads of a suspended JVM, with what the heap tells of their waits.
 *
 * <p>The server decides from a stack what kind of wait it is, and names it. `listing.py` reads the
 * facts. Threads with the same stack share one entry of `stacks`.
 */
final class Snapshot {
    /** Who initialises a class, or works for a pool, shows only at the bottom of a stack. */
    private static final int LEAST_DEPTH = 256;

    private static final int MOST_WITH_VALUES = 256, ALIKE_WITH_VALUES = 2, FEW_THREADS = 64;
    private static final int MOST_WITH_FILES = 256, MOST_CARRIERS = 64;
    private static final int BLOCKED = 0x400, WAITING = 0x10, TIMED_WAITING = 0x20;
    static final byte MONITOR_ENTER = (byte) 0xC2;
    private static final String[] WITH_A_FILE = {
        "InputStream.read", "OutputStream.write", "Impl.read", "Impl.write", "ChannelImpl.lock"
    };

    final List<Suspended> all = new ArrayList<>();
    private final Map<Value, Suspended> byThread = new HashMap<>();
    private final List<String> notes = new ArrayList<>();

    Snapshot(Threads threads, int depth) {
        threads.platform().forEach(each -> all.add(ofPlatform(each)));
        all.addAll(threads.virtual(notes));
        Set<Value> carriers = all.stream().map(x -> x.carrier).collect(Collectors.toSet());
        // A virtual thread stands for the carrier on which it is mounted.
        all.removeIf(each -> carriers.contains(each.thread));
        List<Suspended> virtual =
                all.stream().filter(x -> x.isVirtual).collect(Collectors.toList());
        List<List<StackFrame>> stacks = VirtualThreads.readEach(virtual, Snapshot::wholeStack);
        Iterator<List<StackFrame>> next = stacks.iterator();
        Map<List<Location>, Suspended.Stack> distinct = new HashMap<>();
        int most = Math.max(depth, LEAST_DEPTH);
        for (Suspended each : all) {
            List<StackFrame> frames = each.isVirtual ? next.next() : null;
            if (frames == null || Invocation.ownFrames(each.thread, frames.size()) < frames.size())
                frames = Frames.range(each.thread, 0, most + 1);
            if (frames.size() > most) each.facts.put("goes_deeper", true);
            each.frames = frames.subList(0, Math.min(frames.size(), most));
            each.places = Frames.places(each.frames);
            if (each.state.equals("BLOCKED") && !each.places.isEmpty())
                each.places.set(0, entering(each.places.get(0)));
            each.stack = distinct.computeIfAbsent(each.places, Suspended.Stack::new);
            byThread.put(each.thread, each);
        }
    }

    /** Null for a thread that has ended, or is the JVM's own. */
    Suspended find(Value thread) {
        return byThread.get(thread);
    }

    /** With `limits`, the `wanted` thread has its values, or else all that may explain a hang. */
    Map<String, Object> describe(Object wanted, Map<String, Object> limits) {
        addWaits();
        Set<Object> owners = new HashSet<>();
        for (Suspended each : all) {
            List<?> ids = (List<?>) each.facts.getOrDefault("owners", List.of());
            if (ids.size() <= FEW_THREADS) owners.addAll(ids);
        }
        List<Object> stacks = new ArrayList<>();
        Map<Suspended.Stack, Integer> shared = new HashMap<>(), alike = new HashMap<>();
        int withValues = 0;
        for (Suspended each : all) {
            boolean isOfACrowd =
                    alike.merge(each.stack, 1, Integer::sum) > ALIKE_WITH_VALUES
                            && all.size() > FEW_THREADS;
            boolean isWorthValues =
                    wanted != null
                            ? wanted.equals(each.id)
                            : owners.contains(each.id)
                                    || (!isOfACrowd && withValues++ < MOST_WITH_VALUES);
            Integer index = stacks.size();
            if (limits != null && isWorthValues) {
                Map<Integer, Map<String, Value>> variables =
                        Frames.firstVariables(each.frames, Frames.WITH_VALUES);
                stacks.add(Frames.describe(each.places, variables, limits));
            } else if ((index = shared.computeIfAbsent(each.stack, x -> stacks.size()))
                    == stacks.size()) {
                stacks.add(Frames.describe(each.places, Map.of(), null));
            }
            Json.with(each.facts, "stack", index, "state", each.state);
            if (each.isVirtual) each.facts.put("is_virtual", true);
        }
        List<Object> threads = all.stream().map(x -> x.facts).collect(Collectors.toList());
        return Json.of(
                "threads", threads,
                "stacks", stacks,
                "notes", notes,
                "is_complete", notes.isEmpty());
    }

    private void addWaits() {
        Locks locks = new Locks(this);
        Tasks tasks = new Tasks(this);
        Initialisers initialisers = new Initialisers(this);
        StaticNames names = new StaticNames();
        List<Suspended> mounted =
                all.stream()
                        .filter(x -> x.carrier != null)
                        .limit(MOST_CARRIERS)
                        .collect(Collectors.toList());
        int withFiles = 0;
        for (Suspended each : all) {
            try {
                if (each.state.equals("BLOCKED")) {
                    locks.addMonitor(each);
                } else if (!each.state.equals("RUNNABLE")) {
                    if (!locks.addLock(each)) tasks.add(each);
                } else if (each.isVirtual && each.carrier == null) {
                    each.facts.put("needs", "carrier");
                    each.waitsFor(mounted);
                } else if (!each.places.isEmpty()) {
                    each.blocker = null;
                    if (each.places.get(0).method().isNative()) each.facts.put("is_native", true);
                    initialisers.add(each);
                }
                if (each.blockedIn(WITH_A_FILE) >= 0 && withFiles++ < MOST_WITH_FILES)
                    addFile(each);
                if (each.blocker != null) addBlocker(each, names);
            } catch (IncompatibleThreadStateException
                    | UnsupportedOperationException
                    | InternalException
                    | ObjectCollectedException
                    | ClassCastException
                    | NullPointerException unknown) {
                // Another version of the JDK can have other fields.
                String note =
                        "some waits have no owner, because this JVM does not tell: " + unknown;
                if (notes.stream().noneMatch(x -> x.startsWith("some waits"))) notes.add(note);
            }
        }
    }

    private static void addBlocker(Suspended waiter, StaticNames names) {
        ObjectReference blocker = waiter.blocker;
        String type =
                blocker instanceof ClassObjectReference
                        ? ((ClassObjectReference) blocker).reflectedType().name() + ".class"
                        : blocker.referenceType().name();
        Json.with(waiter.facts, "blocker", "" + blocker.uniqueID(), "blocker_class", type);
        String field = names.of(waiter);
        if (field != null) waiter.facts.put("field", field);
    }

    private static void addFile(Suspended waiter) {
        for (int frame = 0; frame < waiter.depthInTheJdk(); frame++) {
            ObjectReference stream = waiter.receiver(frame);
            Value file = stream == null ? null : Mirrors.field(stream, "fd");
            if (!Mirrors.isA(file, "java.io.FileDescriptor")) continue;
            waiter.facts.put("descriptors", List.of(Mirrors.intField(file, "fd")));
            // Before JDK 13, a socket's timeout does not show in the stack.
            boolean isOld = Mirrors.isA(stream, "java.net.SocketInputStream");
            if (isOld && Mirrors.intField(Mirrors.field(stream, "impl"), "timeout") > 0)
                waiter.facts.put("is_timed", true);
            return;
        }
    }

    private static Suspended ofPlatform(ThreadReference thread) {
        Suspended found = new Suspended(thread, Threads.id(thread), thread.name());
        // From JDK 19 on, some fields are in an object of their own.
        Field holder = Mirrors.fieldNamed(thread.referenceType(), "holder");
        boolean isSplit =
                holder != null && holder.declaringType().name().equals("java.lang.Thread");
        Value fields = isSplit ? thread.getValue(holder) : thread;
        int status = Mirrors.intField(fields, "threadStatus");
        if ((status & BLOCKED) != 0) found.state = "BLOCKED";
        else if ((status & TIMED_WAITING) != 0) found.state = "TIMED_WAITING";
        else found.state = (status & WAITING) != 0 ? "WAITING" : "RUNNABLE";
        found.blocker = (ObjectReference) Mirrors.field(thread, "parkBlocker");
        if (isSplit) found.container = Mirrors.field(thread, "container");
        found.facts.put("is_daemon", Mirrors.plain(Mirrors.field(fields, "daemon")));
        return found;
    }

    /** It takes one request, where a part of it takes two. */
    private static List<StackFrame> wholeStack(Suspended virtual) {
        try {
            return virtual.thread.frames();
        } catch (IncompatibleThreadStateException
                | ObjectCollectedException
                | IllegalThreadStateException ended) {
            return List.of();
        }
    }

    /** The interpreter moves on before it waits for a monitor, often to the next line. */
    private static Location entering(Location place) {
        int before = (int) place.codeIndex() - 1;
        boolean isPast = before >= 0 && place.method().bytecodes()[before] == MONITOR_ENTER;
        return isPast ? place.method().locationOfCodeIndex(before) : place;
    }
}
