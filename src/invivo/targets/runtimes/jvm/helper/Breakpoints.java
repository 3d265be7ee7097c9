import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.function.*;

/** Keeps a probe's breakpoints at the places of its `where`, as classes are loaded. */
final class Breakpoints {
    private final Probe probe;
    private final Sites sites;
    private final Function<Location, List<EventRequest>> insert;
    private final Map<Location, List<EventRequest>> inserted = new LinkedHashMap<>();
    private final List<EventRequest> loading = new ArrayList<>();
    private final Set<ReferenceType> seen = new HashSet<>();

    /** Called when a thread has loaded a class that bears on the places. */
    Consumer<ThreadReference> afterLoading = thread -> {};

    /** What the probe waits for once it has a place. */
    String pendingWhenBound = "";

    /** `insert` makes and enables the requests for one place. */
    Breakpoints(Probe probe, Sites sites, Function<Location, List<EventRequest>> insert) {
        this.probe = probe;
        this.sites = sites;
        this.insert = insert;
    }

    static List<EventRequest> plain(Location place, Consumer<ThreadReference> handler) {
        EventRequest request =
                place.virtualMachine().eventRequestManager().createBreakpointRequest(place);
        Events.enable(request, event -> handler.accept(((BreakpointEvent) event).thread()));
        return List.of(request);
    }

    void bind() {
        for (ClassPrepareRequest request : sites.classRequests(probe.manager)) {
            loading.add(request);
            probe.onClass(
                    request,
                    event -> {
                        boolean isChanged = add(event.referenceType());
                        update(isChanged);
                        if (isChanged) afterLoading.accept(event.thread());
                    });
        }
        probe.vm.allClasses().stream().filter(sites::mayBeIn).forEach(this::add);
        update(true);
    }

    Set<Location> places() {
        return inserted.keySet();
    }

    /** The places stay listed. */
    void remove() {
        loading.forEach(probe::delete);
        loading.clear();
        inserted.values().forEach(probe.manager::deleteEventRequests);
        inserted.replaceAll((place, requests) -> List.of());
    }

    private boolean add(ReferenceType type) {
        return !(type instanceof ArrayType)
                && !type.name().contains("$$Lambda")
                && type.isPrepared()
                && seen.add(type)
                && sites.add(type);
    }

    private void update(boolean isChanged) {
        if (isChanged) {
            Collection<Location> chosen = sites.chosen();
            for (Location place : new ArrayList<>(inserted.keySet())) {
                if (!chosen.contains(place))
                    probe.manager.deleteEventRequests(inserted.remove(place));
            }
            chosen.forEach(place -> inserted.computeIfAbsent(place, insert));
            probe.pending = pendingWhenBound;
        }
        if (inserted.isEmpty()) probe.pending = sites.whyNone();
    }
}
