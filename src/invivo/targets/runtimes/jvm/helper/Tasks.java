import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** Whom a thread waits for in a join, on a future, for an executor's end or for a child process. */
final class Tasks {
    private static final String COMPLETABLE = "java.util.concurrent.CompletableFuture";
    private static final int MOST_QUEUED = 2000, MOST_STAGES = 2000, MOST_WORKERS = 64;

    /** The threads that run a task, or of which one will. */
    private static final class Runners {
        final List<Suspended> threads;
        final boolean isQueued, isOpen;

        Runners(List<Suspended> threads, boolean isQueued, boolean isOpen) {
            this.threads = threads;
            this.isQueued = isQueued;
            this.isOpen = isOpen;
        }
    }

    private final Snapshot snapshot;
    private Map<Value, List<Suspended>> pools;
    private Map<Value, Runners> queued, completing;

    Tasks(Snapshot snapshot) {
        this.snapshot = snapshot;
    }

    void add(Suspended waiter) {
        int frame;
        if (waiter.blockedIn("ThreadPoolExecutor.getTask") >= 0) return;
        if ((frame = waiter.blockedIn("java.lang.Thread.join")) >= 0) {
            waiter.waitsFor(listed(waiter.receiver(frame)));
        } else if ((frame = waiter.blockedIn("ProcessImpl.waitFor")) >= 0) {
            waiter.facts.put("processes", List.of(Mirrors.intField(waiter.receiver(frame), "pid")));
        } else if ((frame = waiter.blockedIn(".awaitTermination", "ThreadFlock.awaitAll")) >= 0) {
            waiter.waitsFor(workersOf(waiter.receiver(frame)));
        } else if ((frame = waiter.blockedIn("FutureTask.awaitDone")) >= 0) {
            Value future = waiter.receiver(frame), runner = Mirrors.field(future, "runner");
            boolean isDone = Mirrors.intField(future, "state") != 0;
            if (runner != null || isDone) waiter.waitsFor(listed(runner));
            else addRunners(waiter, queued().get(future));
        } else if ((frame = waiter.blockedIn("Future.waitingGet", "Future.timedGet")) >= 0) {
            addCompletable(waiter, waiter.blocker = waiter.receiver(frame));
        } else if (waiter.blocker == null && waiter.blockedIn("java.lang.Object.wait") >= 0) {
            waiter.blocker = waiter.releasedMonitor();
        }
    }

    private void addCompletable(Suspended waiter, Value future) {
        if (Mirrors.field(future, "result") != null) {
            waiter.waitsFor(List.of());
        } else if (Mirrors.isA(
                future, "java.util.concurrent.ThreadPerTaskExecutor$ThreadBoundFuture")) {
            waiter.waitsFor(listed(Mirrors.field(future, "thread")));
        } else {
            addRunners(waiter, completing().get(future));
        }
        // `orTimeout` leaves this behind, to cancel its timer.
        if (dependents(future)
                .anyMatch(x -> Mirrors.isA(Mirrors.field(x, "fn"), COMPLETABLE + "$Canceller")))
            waiter.facts.put("is_timed", true);
    }

    private static void addRunners(Suspended waiter, Runners runners) {
        if (runners == null) return;
        waiter.waitsFor(runners.threads);
        Json.with(waiter.facts, "is_queued", runners.isQueued, "is_open", runners.isOpen);
    }

    private List<Suspended> listed(Value thread) {
        return Stream.ofNullable(snapshot.find(thread)).collect(Collectors.toList());
    }

    private List<Suspended> workersOf(Value executor) {
        Value container = Mirrors.field(executor, "container");
        Stream<Suspended> contained =
                snapshot.all.stream()
                        .filter(x -> x.container != null)
                        .filter(x -> x.container.equals(executor) || x.container.equals(container));
        return Stream.concat(pools().getOrDefault(executor, List.of()).stream(), contained)
                .filter(x -> !isIdle(x))
                .distinct()
                .collect(Collectors.toList());
    }

    private static boolean isIdle(Suspended worker) {
        return !worker.framesOf("Executor.getTask", "Pool.awaitWork").isEmpty();
    }

    private Map<Value, List<Suspended>> pools() {
        if (pools != null) return pools;
        pools = new HashMap<>();
        for (Suspended each : snapshot.all) {
            for (int frame : each.framesOf("PoolExecutor.runWorker", "JoinPool.runWorker")) {
                ObjectReference pool = each.receiver(frame);
                pools.computeIfAbsent(pool, x -> new ArrayList<>()).add(each);
                each.facts.put("pool", "" + pool.uniqueID());
            }
        }
        return pools;
    }

    /** The tasks in the queues of the pools that have no idle worker. */
    private Map<Value, Runners> queued() {
        if (queued != null) return queued;
        queued = new HashMap<>();
        pools().forEach(
                        (pool, workers) -> {
                            Value queue = Mirrors.field(pool, "workQueue");
                            if (queue == null || workers.stream().anyMatch(Tasks::isIdle)) return;
                            boolean isOpen =
                                    workers.size() > MOST_WORKERS || canGrow(pool, workers);
                            List<Suspended> first =
                                    workers.subList(0, Math.min(workers.size(), MOST_WORKERS));
                            Runners runners = new Runners(first, true, isOpen);
                            tasksIn(queue).limit(MOST_QUEUED).forEach(x -> queued.put(x, runners));
                        });
        return queued;
    }

    private static boolean canGrow(Value pool, List<Suspended> workers) {
        boolean isScheduled = Mirrors.isA(pool, "java.util.concurrent.ScheduledThreadPoolExecutor");
        String most = isScheduled ? "corePoolSize" : "maximumPoolSize";
        return workers.size() < Mirrors.intField(pool, most);
    }

    private static Stream<Value> tasksIn(Value queue) {
        Contents contents = Contents.of(queue);
        if (contents != null) return contents.from(0).map(x -> x.value).filter(Objects::nonNull);
        // A queue that is sorted, by time or priority, is a heap in an array.
        Value heap = Mirrors.field(queue, "queue");
        if (!(heap instanceof ArrayReference)) return Stream.empty();
        return Contents.elements(heap, 0).takeWhile(Objects::nonNull);
    }

    /** Who completes each `CompletableFuture`: by its own task, or that of an earlier stage. */
    private Map<Value, Runners> completing() {
        if (completing != null) return completing;
        completing = new HashMap<>();
        queued().forEach(
                        (task, runners) -> {
                            if (task.type().name().startsWith(COMPLETABLE + "$"))
                                completing.put(Mirrors.field(task, "dep"), runners);
                        });
        for (Suspended each : snapshot.all) {
            for (int frame : each.framesOf("$AsyncSupply.run", "$AsyncRun.run", ".tryFire")) {
                if (!each.call(frame).startsWith(COMPLETABLE)) continue;
                // A task clears its field as it starts, but the JDK has its locals' names.
                Value future = Mirrors.field(each.receiver(frame), "dep");
                if (future == null) future = Locals.values(each.frames.get(frame)).get("d");
                completing.put(future, new Runners(List.of(each), false, false));
            }
        }
        completing.remove(null);
        Deque<Value> earlier = new ArrayDeque<>(completing.keySet());
        for (int read = 0; !earlier.isEmpty() && read < MOST_STAGES; read++) {
            Runners runners = completing.get(earlier.peek());
            // Another stage, or any thread, can be the first to complete a later one.
            Runners likely = new Runners(runners.threads, runners.isQueued, true);
            dependents(earlier.poll())
                    .map(x -> Mirrors.field(x, "base") == null ? x : Mirrors.field(x, "base"))
                    .map(x -> Mirrors.field(x, "dep"))
                    .filter(x -> x != null && completing.putIfAbsent(x, likely) == null)
                    .forEach(earlier::add);
        }
        return completing;
    }

    private static Stream<Value> dependents(Value future) {
        return Contents.chain(Mirrors.field(future, "stack"), "next").limit(MOST_WORKERS);
    }
}
