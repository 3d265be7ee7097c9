import java.util.*;
import java.util.concurrent.*;

public class Maps {
    static Map<String, Integer> hash, concurrent, tree;

    static void stop() {}

    public static void main(String[] arguments) {
        hash = new HashMap<>();
        for (int n = 0; n < Integer.parseInt(arguments[0]); n++) hash.put("key" + n, n);
        concurrent = new ConcurrentHashMap<>(hash);
        tree = new TreeMap<>(hash);
        stop();
    }
}
