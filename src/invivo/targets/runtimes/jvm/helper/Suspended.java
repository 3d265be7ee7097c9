import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** One thread of a suspended JVM, and what is found out about its wait. */
final class Suspended {
    private static final List<String> THE_JDKS = List.of("java.", "jdk.", "sun.", "com.sun.");

    /** The methods of a stack. Thousands of threads can share one, so each search is kept. */
    static final class Stack {
        final List<String> calls = new ArrayList<>();
        final Map<List<String>, List<Integer>> found = new HashMap<>();
        int depthInTheJdk;

        Stack(List<Location> places) {
            places.forEach(x -> calls.add(x.declaringType().name() + "." + x.method().name()));
            while (depthInTheJdk < calls.size()
                    && THE_JDKS.stream().anyMatch(calls.get(depthInTheJdk)::startsWith))
                depthInTheJdk++;
        }

        private List<Integer> find(List<String> endings) {
            return IntStream.range(0, calls.size())
                    .filter(i -> endings.stream().anyMatch(calls.get(i)::endsWith))
                    .boxed()
                    .collect(Collectors.toList());
        }
    }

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
    Stack stack;

    Suspended(ThreadReference thread, long id, String name) {
        this.thread = thread;
        this.id = id;
        facts = Json.of("id", id, "name", name);
    }

    /** How many frames at the top are the JDK's. */
    int depthInTheJdk() {
        return stack.depthInTheJdk;
    }

    /** The innermost of the JDK's frames at the top whose `Class.method` ends so, or -1. */
    int blockedIn(String... endings) {
        List<Integer> found = framesOf(endings);
        return found.isEmpty() || found.get(0) >= stack.depthInTheJdk ? -1 : found.get(0);
    }

    List<Integer> framesOf(String... endings) {
        return stack.found.computeIfAbsent(List.of(endings), stack::find);
    }

    /** Null for a static or native method. */
    ObjectReference receiver(int frame) {
        return places.get(frame).method().isNative() ? null : frames.get(frame).thisObject();
    }

    /** The monitor that it has released for as long as it is in `Object.wait`. */
    ObjectReference releasedMonitor() {
        return framesOf("java.lang.Object.wait").stream()
                .map(this::receiver)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    void waitsFor(Collection<Suspended> owners) {
        facts.put("owners", owners.stream().map(x -> x.id).collect(Collectors.toList()));
    }

    String call(int frame) {
        return stack.calls.get(frame);
    }
}
