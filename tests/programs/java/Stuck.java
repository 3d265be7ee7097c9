import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Threads that are stuck in each way that Java has. With `virtual`, they are virtual threads. */
public class Stuck {
    interface Work {
        void run() throws Exception;
    }

    static final Object left = new Object(), right = new Object(), door = new Object();
    static final Object bell = new Object(), porch = new Object();
    static final ReentrantLock north = new ReentrantLock(), south = new ReentrantLock();
    static final ReentrantLock dropped = new ReentrantLock(), bed = new ReentrantLock();
    static final Condition morning = bed.newCondition();
    static final ReentrantReadWriteLock index = new ReentrantReadWriteLock();
    static final StampedLock stamps = new StampedLock();
    static final BlockingQueue<String> jobs = new ArrayBlockingQueue<>(1);
    static final CountDownLatch never = new CountDownLatch(1), loaded = new CountDownLatch(1);
    static final Semaphore seats = new Semaphore(0);
    static final Phaser monitors = new Phaser(2), locks = new Phaser(2), classes = new Phaser(2);
    static boolean isVirtual, hasRung;

    final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    final Lock reading = table.readLock(), writing = table.writeLock();

    static class Units {
        static int count;

        static {
            classes.arriveAndAwaitAdvance();
            count = Rates.count + 1;
        }
    }

    static class Rates {
        static int count;

        static {
            classes.arriveAndAwaitAdvance();
            count = Units.count + 1;
        }
    }

    static class Shape {
        static final Shape UNIT;

        static {
            startSubclass();
            UNIT = new Square();
        }
    }

    static class Square extends Shape {}

    /** Returns when that thread has claimed the class, which only its stillness shows. */
    static void startSubclass() {
        Thread other = start("subclass", () -> new Square());
        while (other.getStackTrace().length < 3) Thread.yield();
        LockSupport.parkNanos(500_000_000);
    }

    static Thread start(String name, Work work) {
        Runnable body =
                () -> {
                    try {
                        work.run();
                    } catch (Exception error) {
                        throw new IllegalStateException(error);
                    }
                };
        Thread thread = isVirtual ? virtual(body) : new Thread(body);
        thread.setName(name);
        thread.start();
        return thread;
    }

    /** By reflection, so that JDK 11 compiles this file too. */
    static Thread virtual(Runnable body) {
        try {
            return (Thread)
                    Class.forName("java.lang.Thread$Builder")
                            .getMethod("unstarted", Runnable.class)
                            .invoke(Thread.class.getMethod("ofVirtual").invoke(null), body);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    static void cross(Object from, Object to, int amount) {
        synchronized (from) {
            monitors.arriveAndAwaitAdvance();
            synchronized (to) { // CROSS
                System.out.println(amount);
            }
        }
    }

    static void goNorth() {
        south.lock();
        try {
            locks.arriveAndAwaitAdvance();
            north.lock();
        } finally {
            south.unlock();
        }
    }

    static void goSouth() {
        north.lock();
        try {
            locks.arriveAndAwaitAdvance();
            south.lock();
        } finally {
            north.unlock();
        }
    }

    void lookUp() {
        reading.lock();
        try {
            fill();
        } finally {
            reading.unlock();
        }
    }

    void fill() {
        writing.lock();
    }

    static void scan(CountDownLatch holds) throws InterruptedException {
        index.readLock().lock();
        try {
            holds.countDown();
            never.await();
        } finally {
            index.readLock().unlock();
        }
    }

    static void stampTwice() {
        long stamp = stamps.writeLock();
        try {
            stamps.readLock();
        } finally {
            stamps.unlockWrite(stamp);
        }
    }

    static void joinInside() throws InterruptedException {
        synchronized (door) {
            Thread guest = start("guest", Stuck::enter);
            guest.join();
        }
    }

    static void enter() {
        synchronized (door) {
            System.out.println("inside");
        }
    }

    static void listen() throws InterruptedException {
        synchronized (porch) {
            synchronized (bell) {
                start("ringer", Stuck::ring);
                while (!hasRung) bell.wait();
            }
        }
    }

    static void ring() {
        synchronized (bell) {
            hasRung = true;
            bell.notify();
            synchronized (porch) {
                System.out.println("rung");
            }
        }
    }

    static void doze() throws InterruptedException {
        bed.lock();
        Thread self = Thread.currentThread();
        start("waker", () -> wake(self));
        morning.await();
    }

    static void wake(Thread sleeper) throws InterruptedException {
        while (!(LockSupport.getBlocker(sleeper) instanceof Condition)
                || sleeper.getState() != Thread.State.WAITING) Thread.yield();
        bed.lock();
        morning.signal();
        never.await();
    }

    static void load() throws InterruptedException {
        Thread.sleep(3_600_000);
        loaded.countDown();
        jobs.put("first");
    }

    static ExecutorService pool(String name, int size) {
        int[] made = {0};
        return Executors.newFixedThreadPool(size, x -> new Thread(x, name + "-" + ++made[0]));
    }

    static void pools() throws Exception {
        ExecutorService narrow = pool("narrow", 2), single = pool("single", 1);
        Phaser full = new Phaser(2);
        for (int i = 0; i < 2; i++) {
            narrow.submit(
                    () -> {
                        full.arriveAndAwaitAdvance();
                        Future<Integer> part = narrow.submit(() -> 1);
                        return part.get();
                    });
        }
        single.submit(() -> CompletableFuture.supplyAsync(() -> 1, single).join());
        pool("spare", 1).submit(() -> 1).get();
        ExecutorService slow = pool("slow", 1);
        Future<?> report = slow.submit(() -> seats.acquireUninterruptibly());
        start("reporter", () -> report.get());
        slow.shutdown();
        start("closer", () -> slow.awaitTermination(1, TimeUnit.HOURS));
    }

    public static void main(String[] args) throws Exception {
        isVirtual = args[0].equals("virtual");
        start("east", () -> cross(left, right, 5));
        start("west", () -> cross(right, left, 7));
        start("north", Stuck::goNorth);
        start("south", Stuck::goSouth);
        start(
                "patient",
                () -> {
                    while (!north.isLocked()) Thread.yield();
                    north.tryLock(1, TimeUnit.HOURS);
                });
        start("upgrader", new Stuck()::lookUp);
        CountDownLatch holds = new CountDownLatch(3);
        for (int i = 1; i <= 3; i++) start("scanner-" + i, () -> scan(holds));
        holds.await();
        start("writer", () -> index.writeLock().lock());
        while (!index.hasQueuedThreads()) Thread.yield();
        start("latecomer", () -> index.readLock().lock());
        start("stamper", Stuck::stampTwice);
        start("host", Stuck::joinInside);
        start("listener", Stuck::listen);
        start("units", () -> System.out.println(Units.count));
        start("rates", () -> System.out.println(Rates.count));
        if (args.length > 1) start("superclass", () -> new Shape());
        start("sleeper", Stuck::doze);
        start("loader", Stuck::load);
        start("starter", () -> loaded.await());
        start("consumer", () -> jobs.take());
        start("dropper", dropped::lock).join();
        start("finder", () -> dropped.lock());
        long last = 0;
        for (int i = 0; i < (isVirtual ? 40 : 0); i++)
            last = start("", () -> seats.acquire()).getId();
        pools();
        Process child = new ProcessBuilder("cat").start();
        start("parent", () -> child.waitFor());
        start("reader", () -> child.getInputStream().read());
        System.out.println(last);
    }
}
