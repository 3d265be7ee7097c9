import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Threads, virtual and not, that wait for each other all the time and never for good. */
public class Contended {
    interface Work {
        void run() throws Exception;
    }

    static final Object outer = new Object(), inner = new Object(), gate = new Object();
    static final ReentrantLock first = new ReentrantLock(), second = new ReentrantLock();
    static final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    static final StampedLock stamps = new StampedLock();
    static final BlockingQueue<Integer> jobs = new ArrayBlockingQueue<>(1);
    static final ExecutorService pool = Executors.newFixedThreadPool(3);

    static void work() throws InterruptedException {
        Thread.sleep(20);
    }

    static void inOrder() throws InterruptedException {
        synchronized (outer) {
            work();
            synchronized (inner) {
                work();
            }
        }
    }

    /** The opposite order is safe under one more lock. */
    static void gated(Object one, Object other) throws InterruptedException {
        synchronized (gate) {
            synchronized (one) {
                work();
                synchronized (other) {
                    work();
                }
            }
        }
    }

    static void forwards() throws InterruptedException {
        first.lock();
        try {
            work();
            second.lock();
            second.unlock();
        } finally {
            first.unlock();
        }
    }

    static void backsOff(long patienceMs) throws InterruptedException {
        second.lock();
        try {
            work();
            if (first.tryLock(patienceMs, TimeUnit.MILLISECONDS)) first.unlock();
        } finally {
            second.unlock();
        }
    }

    /** The right way to upgrade. */
    static void refresh() throws InterruptedException {
        table.readLock().lock();
        work();
        table.readLock().unlock();
        table.writeLock().lock();
        try {
            table.readLock().lock();
        } finally {
            table.writeLock().unlock();
        }
        work();
        table.readLock().unlock();
    }

    static void stamp() throws InterruptedException {
        long stamp = stamps.readLock();
        work();
        stamps.unlockRead(stamp);
        stamp = stamps.writeLock();
        try {
            work();
        } finally {
            stamps.unlockWrite(stamp);
        }
    }

    static void consume() throws InterruptedException {
        jobs.take();
        work();
    }

    static int nested() throws Exception {
        Future<Integer> part = pool.submit(() -> 1);
        work();
        return part.get();
    }

    static void forever(Thread.Builder builder, Work... all) {
        for (Work each : all) {
            builder.start(
                    () -> {
                        try {
                            while (true) each.run();
                        } catch (Exception error) {
                            error.printStackTrace();
                            System.exit(1);
                        }
                    });
        }
    }

    public static void main(String[] args) {
        Object left = new Object(), right = new Object();
        for (Thread.Builder builder : List.of(Thread.ofPlatform(), Thread.ofVirtual())) {
            forever(builder, Contended::inOrder, Contended::inOrder, Contended::forwards);
            forever(builder, () -> gated(left, right), () -> gated(right, left));
            forever(builder, () -> backsOff(0), () -> backsOff(30));
            forever(builder, Contended::refresh, Contended::refresh, Contended::stamp);
            forever(builder, () -> jobs.put(1), Contended::consume);
            forever(builder, () -> pool.submit(Contended::nested).get());
        }
        System.out.println("ready");
    }
}
