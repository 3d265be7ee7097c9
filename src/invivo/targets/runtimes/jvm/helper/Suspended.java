import com.sun.jdi.*;

import java.util.*;
import java.util.function.Predicate;
import java.util.stream.*;

/** One thread of a suspended JVM, and what is found out about its wait. */
final class Suspended {
    private static final List<String> THE_JDKS = List.of("java.", "jdk.", "sun.", "com.sun.");

    final ThreadReference thread;
    final long id;
    final Map<String, Object> facts;

    /** As `Thread.State` names it. */
    String state;

    boolean isVirtual;
    ThreadReference carrier;
    Value container;

    /** What it is parked on, or the monitor that it wants. */
    ObjectReference blocker;

    List<StackFrame> frames = List.of();
    List<Location> places = List.of();

    Suspended(ThreadReference thread, long id, String name) {
        this.thread = thread;
        this.id = id;
        facts = Json.of("id", id, "name", name);
    }

    /** How many frames at the top are the JDK's. */
    int depthInTheJdk() {
        int depth = 0;
        while (depth < places.size() && isTheJdks(places.get(depth))) depth++;
        return depth;
    }

    /** The innermost of the JDK's frames at the top whose `Class.method` ends so, or -1. */
    int blockedIn(String... endings) {
        return IntStream.range(0, depthInTheJdk())
                .filter(i -> Stream.of(endings).anyMatch(call(i)::endsWith))
                .findFirst()
                .orElse(-1);
    }

    List<Integer> framesOf(Predicate<String> isWanted) {
        return IntStream.range(0, places.size())
                .filter(i -> isWanted.test(call(i)))
                .boxed()
                .collect(Collectors.toList());
    }

    /** Null for a static or native method. */
    ObjectReference receiver(int frame) {
        return places.get(frame).method().isNative() ? null : frames.get(frame).thisObject();
    }

    /** The monitor that it has released for as long as it is in `Object.wait`. */
    ObjectReference releasedMonitor() {
        return framesOf("java.lang.Object.wait"::equals).stream()
                .map(this::receiver)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    void waitsFor(Collection<Suspended> owners) {
        facts.put("owners", owners.stream().map(x -> x.id).collect(Collectors.toList()));
    }

    String call(int frame) {
        Location place = places.get(frame);
        return place.declaringType().name() + "." + place.method().name();
    }

    private static boolean isTheJdks(Location place) {
        String name = place.declaringType().name();
        for (String prefix : THE_JDKS) if (name.startsWith(prefix)) return true;
        return false;
    }
}
