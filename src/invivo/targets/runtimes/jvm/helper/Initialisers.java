import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/**
 * The waits for a class that another thread is initialising. JDI calls such a thread running, so it
 * is known by its next instruction, which cannot run before that class is ready.
 */
final class Initialisers {
    private static final Set<Integer> NEEDS_A_CLASS = Set.of(178, 179, 184, Bytecode.NEW);

    private final Snapshot snapshot;
    private final Map<ReferenceType, Suspended> running = new HashMap<>();
    private final Map<Suspended, List<ReferenceType>> needed = new HashMap<>();

    Initialisers(Snapshot snapshot) {
        this.snapshot = snapshot;
        for (Suspended each : snapshot.all) {
            for (Location place : each.places) {
                if (place.method().isStaticInitializer()) running.put(place.declaringType(), each);
            }
        }
    }

    void add(Suspended waiter) {
        if (running.isEmpty()) return;
        List<ReferenceType> types = neededBy(waiter);
        for (ReferenceType type : types) {
            Suspended owner = running.get(type);
            if (owner == null) continue;
            if (owner != waiter) {
                Json.with(waiter.facts, "needs", "class", "blocker_class", type.name());
                waiter.waitsFor(List.of(owner));
            } else if (type != types.get(0)) {
                addClaimed(waiter, types.get(0));
            }
            return;
        }
    }

    /** A thread claims a class first, and then waits for its superclass. */
    private void addClaimed(Suspended waiter, ReferenceType type) {
        for (Suspended each : snapshot.all) {
            boolean mayWait = each.state.equals("RUNNABLE") && !each.places.isEmpty();
            if (each == waiter || !mayWait || !neededBy(each).contains(type)) continue;
            Json.with(waiter.facts, "needs", "class", "blocker_class", type.name());
            waiter.facts.put("inferred", "the other threads' stacks");
            waiter.waitsFor(List.of(each));
            return;
        }
    }

    /** The class and its superclasses, up to the first that is initialised. */
    private List<ReferenceType> neededBy(Suspended thread) {
        return needed.computeIfAbsent(
                thread,
                key ->
                        Stream.ofNullable(classAt(thread))
                                .flatMap(x -> Stream.iterate(x, Objects::nonNull, this::superclass))
                                .takeWhile(x -> !x.isInitialized())
                                .collect(Collectors.toList()));
    }

    private ReferenceType superclass(ReferenceType type) {
        return type instanceof ClassType ? ((ClassType) type).superclass() : null;
    }

    private static ReferenceType classAt(Suspended thread) {
        Location place = thread.places.get(0);
        if (place.method().isNative()) {
            if (thread.blockedIn("Class.forName0", "Unsafe.ensureClassInitialized0") != 0)
                return null;
            for (Value each : thread.frames.get(1).getArgumentValues()) {
                if (each instanceof StringReference) return named(Mirrors.text(each), place);
                if (each instanceof ClassObjectReference)
                    return ((ClassObjectReference) each).reflectedType();
            }
            return null;
        }
        Bytecode code = new Bytecode(place.method());
        int at = (int) place.codeIndex();
        if (!code.starts.contains(at) || !NEEDS_A_CLASS.contains(code.opcode(at))) return null;
        return named(new ConstantPool(place.declaringType()).className(code.constant(at)), place);
    }

    /** Of several with that name, the one that the same loader has defined. */
    private static ReferenceType named(String name, Location user) {
        List<ReferenceType> found = user.virtualMachine().classesByName(name);
        ClassLoaderReference loader = user.declaringType().classLoader();
        return found.stream()
                .filter(x -> found.size() == 1 || Objects.equals(x.classLoader(), loader))
                .findFirst()
                .orElse(null);
    }
}
