import java.util.*;

/** Handlers that change what a frame held when it threw. */
public class Cleanup {
    static class Batch implements AutoCloseable {
        String state = "open";

        @Override public void close() { state = "closed"; }
    }

    static int send(List<Integer> rows, Batch batch) {
        String step = "sending";
        try (batch) {
            synchronized (rows) {
                return 100 / rows.get(rows.size() - 1); // DIVIDE
            }
        } finally {
            step = "done";
            rows.clear();
        }
    }

    static void retry(StringBuilder log, int last) {
        try {
            send(new ArrayList<>(List.of(8222, last)), new Batch());
        } catch (ArithmeticException error) {
            log.append(" failed");
            throw error;
        }
    }

    static void other(int[] counts) {
        try {
            Objects.checkIndex(5, counts[0]);
        } finally {
            counts[0] = -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        String mode = arguments[0];
        if (mode.equals("serve")) {
            System.out.println("ready");
            System.in.read();
        }
        for (int n = 0; n < Integer.parseInt(arguments[1]); n++) {
            try { retry(new StringBuilder(), 0); } catch (ArithmeticException expected) { continue; }
        }
        if (mode.equals("other") || mode.equals("serve")) other(new int[] {3});
        for (int n = 0; n < 300 && mode.equals("same") || n < 1; n++) {
            StringBuilder log = new StringBuilder("began");
            try {
                retry(log, 0);
            } catch (ArithmeticException error) {
                if (mode.equals("same") && n < 299) continue;
                log.append(" twice");
                throw new IllegalStateException("gave up", error);
            }
        }
    }
}
