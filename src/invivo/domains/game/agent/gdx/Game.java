package invivo.gdx;

import java.util.List;
import java.util.Map;

/** What the bridge must know of one libGDX program. */
public interface Game {
    /** The program's version, for `/health`. This and `start` are called once the program has begun. */
    Map<String, Object> identity();

    /** Installs the hooks, on the render thread. Throws if this is not a program that it knows. */
    void start() throws Exception;

    /**
     * Reads the state on the render thread, or null at an unstable moment. It is never changed
     * again, and equals an earlier one unless something that the player can see differs.
     */
    Map<String, Object> sample() throws Exception;

    /** The messages since the last call. */
    List<String> takeLog();

    long droppedLogs();

    /** The changes as lines of text. Without `before`, all of the state. */
    List<String> format(Map<String, Object> before, Map<String, Object> now, Words words);

    /** Removes the hooks of `start`. */
    void stop() throws Exception;
}
