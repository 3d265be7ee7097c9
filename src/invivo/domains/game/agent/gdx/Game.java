package invivo.gdx;

import java.util.List;
import java.util.Map;

/** What the bridge must know of one libGDX program. */
public interface Game {
    /** Which one runs, for the health. This and `start` are called once the program has begun. */
    Map<String, Object> identity();

    /** On the render thread. Throws if this is not a program that it knows. */
    void start() throws Exception;

    /**
     * On the render thread. Null at an unstable moment. The result is never changed again, and
     * equals an earlier one unless something that the player can see differs.
     */
    Map<String, Object> sample() throws Exception;

    /** The messages since the last call. */
    List<String> takeLog();

    long droppedLogs();

    /** Without `before`, all of the state. */
    List<String> tell(Map<String, Object> before, Map<String, Object> now, Words words);

    /** Takes out all that `start` has put in. */
    void stop() throws Exception;
}
