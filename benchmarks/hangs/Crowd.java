import java.util.concurrent.*;

/** Many virtual threads that wait alike, and two that wait for each other. */
public class Crowd {
    static final Semaphore seats = new Semaphore(0);
    static final Object stock = new Object(), ledger = new Object();
    static final Phaser both = new Phaser(2);

    static void sit(int number) {
        seats.acquireUninterruptibly();
    }

    static void cross(Object one, Object other) {
        synchronized (one) {
            both.arriveAndAwaitAdvance();
            synchronized (other) {
                seats.release();
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        int size = Integer.parseInt(args[0]);
        try (ExecutorService requests = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < size; i++) {
                int number = i;
                requests.execute(() -> sit(number));
            }
            requests.execute(() -> cross(stock, ledger));
            requests.execute(() -> cross(ledger, stock));
            while (seats.getQueueLength() < size || both.getPhase() == 0) Thread.sleep(20);
            System.out.println("ready");
        }
    }
}
