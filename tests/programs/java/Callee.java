import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Methods for `evaluate` to call. */
public class Callee {
    static int ran;
    static final Object GATE = new Object();
    static final Lock LOCK = new ReentrantLock();

    interface Priced {
        default String currency() { return "EUR"; }
    }

    static class Item implements Priced {
        int cents = 250;

        int total(int count) {
            return cents * count; // TOTAL
        }

        @Override public String toString() { return "item #" + ++ran; }
    }

    static class Plain {
        private String own() { return "plain"; }
        String pick(long n) { return "long"; }
    }

    static class Fancy extends Plain {
        String own() { return "fancy"; }
        @Override String pick(long n) { return "fancy long"; }
        String pick(int n) { return "fancy int"; }
        String more() { return "more"; }
    }

    static class Unused {
        static int base = 40;

        static int plus(int n) { return base + n; }
    }

    static String kind(int x) { return "int"; }
    static String kind(long x) { return "long"; }
    static String kind(double x) { return "double"; }
    static String kind(Integer x) { return "Integer"; }
    static String kind(CharSequence x) { return "CharSequence"; }
    static String kind(Object x) { return "Object"; }
    static String kind(int first, long... rest) { return "rest " + Arrays.toString(rest); }

    static void count() { ran++; }

    static int fail() { throw new IllegalStateException("out of stock"); }

    static long often(Item item) {
        long sum = 0;
        for (int n = 0; n < 1_000_000; n++) sum += item.total(1);
        return sum;
    }

    static void spin() {
        try { while (true) ran += 0; } catch (Throwable swallowed) { while (true) ran += 0; }
    }

    static int guarded() {
        synchronized (GATE) { return ran += 1000; }
    }

    static int locked() {
        LOCK.lock();
        try { return ran += 1000; } finally { LOCK.unlock(); }
    }

    static void work(Semaphore held, Semaphore done) throws InterruptedException {
        Item item = new Item();
        Object text = "x";
        List<Integer> numbers = new ArrayList<>(List.of(5, 6, 7));
        Plain plain = new Fancy();
        byte small = 1;
        held.acquire();
        done.release(); // STOP
        int cents = item.total(2); // NEXT
        synchronized (GATE) { LOCK.lock(); LOCK.unlock(); }
        System.out.println("ran " + ran + " " + Thread.interrupted() + " " + numbers + " " + cents);
    }

    public static void main(String[] arguments) throws Exception {
        Semaphore held = new Semaphore(0), done = new Semaphore(0);
        Callable<Object> work = () -> { work(held, done); return null; };
        FutureTask<Object> task = new FutureTask<>(work);
        if (arguments.length == 0) new Thread(task, "worker").start();
        else Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        synchronized (GATE) {
            LOCK.lock();
            held.release();
            // The stopped worker cannot say that it is done, and a blocked one need not.
            while (!done.tryAcquire(20, TimeUnit.MILLISECONDS) && !release) continue;
            LOCK.unlock();
        }
        task.get();
        if (!LOCK.tryLock()) System.exit(1);
    }

    static volatile boolean release;
}
