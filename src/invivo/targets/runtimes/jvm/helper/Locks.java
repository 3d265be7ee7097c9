import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** Who holds the monitors and the locks of `java.util.concurrent` that threads wait for. */
final class Locks {
    private static final String LOCK = "java.util.concurrent.locks.ReentrantLock$Sync";
    private static final String READ_WRITE = "java.util.concurrent.locks.ReentrantReadWriteLock$";
    private static final String CONDITION =
            "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject";
    private static final int MOST_READERS = 64, MOST_AHEAD = 64;

    private final Snapshot snapshot;
    private final Map<Value, Optional<Value>> owners = new HashMap<>();
    private final Map<Value, List<Value>> readers = new HashMap<>();
    private final Map<Value, List<Suspended>> queues = new HashMap<>();
    private final Map<Suspended, List<MonitorInfo>> monitors = new HashMap<>();
    private Map<Value, Value> ofVirtualThreads;

    Locks(Snapshot snapshot) {
        this.snapshot = snapshot;
    }

    void addMonitor(Suspended waiter) throws IncompatibleThreadStateException {
        ObjectReference monitor = waiter.thread.currentContendedMonitor();
        waiter.blocker = monitor = monitor == null ? waiter.releasedMonitor() : monitor;
        waiter.waitsFor(List.of());
        if (monitor == null) return;
        if (!owners.containsKey(monitor)) {
            Value known = monitor.owningThread();
            // For a virtual thread, the JVM names its carrier or nobody.
            if (snapshot.find(known) == null) known = ofVirtualThreads().get(monitor);
            owners.put(monitor, Optional.ofNullable(known));
        }
        Suspended owner = snapshot.find(owners.get(monitor).orElse(null));
        if (owner == null || owner == waiter) return;
        waiter.waitsFor(List.of(owner));
        List<MonitorInfo> held = monitors.computeIfAbsent(owner, Locks::monitorsOf);
        for (MonitorInfo each : held) {
            if (each.monitor().equals(monitor)
                    && held.stream().filter(x -> x.stackDepth() == each.stackDepth()).count() == 1)
                waiter.facts.put("held_at", each.stackDepth());
        }
    }

    /** Returns whether it waits for one. */
    boolean addLock(Suspended waiter) {
        if (isSignalled(waiter))
            waiter.blocker = (ObjectReference) Mirrors.field(waiter.blocker, "this$0");
        ObjectReference sync = waiter.blocker;
        boolean isShared = Mirrors.isA(sync, READ_WRITE + "Sync");
        if (!isShared && !Mirrors.isA(sync, LOCK)) return false;
        Optional<Value> owner =
                owners.computeIfAbsent(
                        sync, x -> Optional.ofNullable(Mirrors.field(x, "exclusiveOwnerThread")));
        if (owner.isPresent() || !isShared) {
            addHolders(waiter, owner.filter(x -> !x.equals(waiter.thread)).stream());
        } else if (wantsToRead(waiter)) {
            // A reader lets a writer that is already waiting go first.
            Suspended writer = writerAhead(waiter);
            waiter.waitsFor(writer == null ? List.of() : List.of(writer));
        } else {
            List<Value> holders = readers.computeIfAbsent(sync, this::readersOf);
            Stream<Value> itself = holders.stream().filter(waiter.thread::equals);
            addHolders(waiter, Stream.concat(itself, holders.stream()).distinct());
        }
        return true;
    }

    private void addHolders(Suspended waiter, Stream<Value> threads) {
        List<Suspended> living = new ArrayList<>();
        for (Value each : threads.limit(MOST_READERS).collect(Collectors.toList())) {
            ThreadReference thread = (ThreadReference) each;
            if (snapshot.find(thread) != null) living.add(snapshot.find(thread));
            else if (thread.status() == ThreadReference.THREAD_STATUS_ZOMBIE)
                waiter.facts.put("ended_owner", Threads.id(thread));
        }
        waiter.waitsFor(living);
    }

    private static boolean wantsToRead(Suspended waiter) {
        return waiter.blockedIn(
                        "$ReadLock.lock", "$ReadLock.lockInterruptibly", "$ReadLock.tryLock")
                >= 0;
    }

    /** A signal moves a thread to the lock's queue, and leaves it parked on the condition. */
    private boolean isSignalled(Suspended waiter) {
        if (!Mirrors.isA(waiter.blocker, CONDITION)) return false;
        return queues.computeIfAbsent(
                        waiter.blocker,
                        condition -> {
                            Value sync = Mirrors.field(condition, "this$0");
                            return Mirrors.isA(sync, LOCK) ? queueOf(sync) : List.of();
                        })
                .contains(waiter);
    }

    /** Null if there is none. */
    private Suspended writerAhead(Suspended reader) {
        return queues.computeIfAbsent(reader.blocker, this::queueOf).stream()
                .takeWhile(x -> x != reader)
                .filter(x -> !wantsToRead(x))
                .findFirst()
                .orElse(null);
    }

    private List<Suspended> queueOf(Value sync) {
        return Contents.chain(Mirrors.field(sync, "head"), "next")
                .limit(MOST_AHEAD)
                // The field has had two names.
                .flatMap(x -> Stream.of(Mirrors.field(x, "waiter"), Mirrors.field(x, "thread")))
                .map(snapshot::find)
                .filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /** The lock knows its first reader. Each of the others counts its holds in a thread-local. */
    private List<Value> readersOf(Value sync) {
        PrimitiveValue state = (PrimitiveValue) Mirrors.field(sync, "state");
        long missing = state.longValue() >>> (state instanceof LongValue ? 32 : 16);
        List<Value> found = new ArrayList<>();
        Value first = Mirrors.field(sync, "firstReader"), local = Mirrors.field(sync, "readHolds");
        if (first != null) {
            found.add(first);
            missing -= Mirrors.intField(sync, "firstReaderHoldCount");
        }
        int hash = Mirrors.intField(local, "threadLocalHashCode");
        for (Suspended each : snapshot.all) {
            if (missing <= 0) break;
            Value counter = threadLocal(each.thread, local, hash);
            int holds = counter == null ? 0 : Mirrors.intField(counter, "count");
            if (holds > 0) found.add(each.thread);
            missing -= holds;
        }
        return found;
    }

    private static Value threadLocal(ThreadReference thread, Value key, int hash) {
        Value map = Mirrors.field(thread, "threadLocals");
        ArrayReference table = map == null ? null : (ArrayReference) Mirrors.field(map, "table");
        for (int step = 0; table != null && step < table.length(); step++) {
            Value entry = table.getValue((hash + step) & (table.length() - 1));
            if (entry == null) break;
            if (key.equals(Mirrors.field(entry, "referent"))) return Mirrors.field(entry, "value");
        }
        return null;
    }

    private Map<Value, Value> ofVirtualThreads() {
        if (ofVirtualThreads != null) return ofVirtualThreads;
        ofVirtualThreads = new HashMap<>();
        Map<Suspended.Stack, Boolean> mayHold = new HashMap<>();
        List<Suspended> virtual =
                snapshot.all.stream()
                        .filter(x -> x.isVirtual)
                        .filter(x -> mayHold.computeIfAbsent(x.stack, key -> takesAMonitor(x)))
                        .collect(Collectors.toList());
        Iterator<List<MonitorInfo>> held =
                VirtualThreads.readEach(virtual, Locks::monitorsOf).iterator();
        for (Suspended each : virtual) {
            for (MonitorInfo info : held.next()) {
                if (!info.monitor().equals(each.releasedMonitor()))
                    ofVirtualThreads.put(info.monitor(), each.thread);
            }
        }
        return ofVirtualThreads;
    }

    /** False spares a request. An operand can pass for the instruction, which only costs one. */
    private static boolean takesAMonitor(Suspended thread) {
        for (Location place : thread.places) {
            if (place.method().isSynchronized()) return true;
            if (place.method().isNative()) continue;
            for (byte each : place.method().bytecodes()) {
                if (each == Snapshot.MONITOR_ENTER) return true;
            }
        }
        return false;
    }

    private static List<MonitorInfo> monitorsOf(Suspended owner) {
        try {
            return owner.thread.ownedMonitorsAndFrames();
        } catch (IncompatibleThreadStateException | IllegalThreadStateException ended) {
            return List.of();
        }
    }
}
