import java.io.*;
import java.net.*;
import java.util.*;
import java.util.function.*;

/** Lines and methods that a probe can miss, or count twice. */
public class Passes {
    static int rate = 10;

    static long large(List<Integer> amounts, int limit) {
        return amounts.stream().filter(amount -> amount > limit).count(); // LAMBDA
    }

    static int sum(int first, int second) {
        return first + second;
    }

    static int statements(int n) {
        int total = sum( // SEVERAL
                Math.abs(n),
                Math.abs(n + 1));
        for (int i = 0; i < 3; i++) total += i; // LOOP
        try (Reader reader = new StringReader("x")) { // RESOURCE
            if (n == 1) return total;
            if (n == 2) throw new IOException("two");
        } catch (IOException error) { total = -1; } // CATCH
        try {
            if (n == 0) return total;
            if (n == 3) throw new IllegalStateException("three");
        } finally {
            rate += 0; // FINALLY
        }
        return total;
    }

    static void classes(int step) {
        IntUnaryOperator next = new IntUnaryOperator() { public int applyAsInt(int from) { return from + step; } }; // ANONYMOUS
        class Local {
            int twice(int n) {
                return 2 * n; // LOCAL
            }
        }
        next.applyAsInt(new Local().twice(next.applyAsInt(1)));
    }

    static class Never {
        void run() {
            rate++; // NEVER
        }
    }

    static int late = 1;

    static int countDown(int n) {
        while (n > 0) n--;
        return n;
    }

    static int factorial(int n) {
        return n < 2 ? 1 : n * factorial(n - 1);
    }

    static int descend(int n) {
        if (n == 0) throw new IllegalArgumentException("bottom");
        if (n < 2) return descend(n - 1);
        try {
            return descend(n - 1);
        } catch (IllegalArgumentException error) {
            return -n;
        }
    }

    static String drain(List<String> names, int cents) {
        names.clear();
        cents *= rate;
        return "paid " + cents;
    }

    static class Account {
        final int id;
        int balance;

        Account(int id) { this.id = id; }

        void copyTo(Account other) {
            other.balance = balance + 1; // COPY
        }
    }

    static void enrol(Account account) {}

    static void accounts() {
        Account[] all = {new Account(1), new Account(2), new Account(3)};
        for (Account each : all) enrol(each);
        all[0].balance = 10;
        all[0].copyTo(all[1]);
        all[1].copyTo(all[2]);
    }

    static void loaders() throws Exception {
        URL[] path = {Passes.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int n = 1; n <= 2; n++)
            ((IntConsumer) new URLClassLoader(path, null).loadClass("Passes$Plugin").getConstructor().newInstance()).accept(n);
    }

    public static class Plugin implements IntConsumer {
        static int loads;

        public void accept(int n) {
            loads += n;
            Secondary.note(n); // PLUGIN
        }
    }

    public static void main(String[] arguments) throws Exception {
        large(List.of(5, 60, 700), 50);
        for (int n = 0; n < 5; n++) {
            try { statements(n); } catch (IllegalStateException expected) { continue; }
        }
        classes(4);
        countDown(3);
        factorial(3); // FACTORIAL
        descend(3);
        Thread other = new Thread(() -> drain(new ArrayList<>(List.of("ann")), 7));
        other.start();
        other.join();
        if (arguments.length > 0) {
            Runnable task = () -> factorial(2);
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
        accounts();
        loaders();
        new Scanner("99999999999").hasNextInt(); // LIBRARY
    }
}

class Secondary {
    static void note(int n) {
        Objects.hash(n); // SECONDARY
    }
}
