import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** A probe at `file:line`. */
final class LineProbe extends Probe {
    private final LineSites sites;

    /**
     * Passes that lack a name, which an anonymous class on the same line may yet turn out to have.
     */
    private final Map<ThreadReference, Location> undecided = new HashMap<>();

    private final Set<Location> decided = new HashSet<>();

    LineProbe(
            VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        super(vm, data, limits, stops);
        sites = new LineSites(data);
        breakpoints =
                new Breakpoints(
                        this,
                        sites,
                        place -> Breakpoints.plain(place, thread -> pass(thread, place)));
        breakpoints.afterLoading = this::decide;
    }

    private void pass(ThreadReference thread, Location place) {
        if (!decided.contains(place)) {
            String problem = unknownName(evaluatorIn(thread, 0));
            if (problem != null && sites.awaitsAClass(place)) {
                undecided.put(thread, place);
                pending = problem + ", and a class on that line has not been loaded";
                announce();
                return;
            }
            decided.add(place);
        }
        reach(thread, 0, when(), Json.of());
    }

    /** The class has no better place, and the thread that loaded it is still on the line. */
    private void decide(ThreadReference thread) {
        Location place = undecided.get(thread);
        if (place == null || !places().contains(place) || sites.awaitsAClass(place)) return;
        undecided.remove(thread);
        List<StackFrame> frames = Frames.range(thread, 0, DEEPEST);
        int index = Frames.own(frames);
        if (frames.get(index).location().method().equals(place.method()))
            reach(thread, index, when(), Json.of());
    }

    private String unknownName(Evaluator evaluator) {
        for (Object tree :
                Stream.concat(Stream.ofNullable(when()), Json.maps(data.get("show")).stream())
                        .toArray()) {
            try {
                evaluator.value(tree);
            } catch (RequestError error) {
                if (error.isUnknownName) return error.getMessage();
            }
        }
        return null;
    }
}
