import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** Names what a thread waits for by a static field of a class in its stack, if one has it. */
final class StaticNames {
    private static final String CONCURRENT = "java.util.concurrent.";
    private static final String WITH_A_SYNC =
            ".*\\.(Reentrant(ReadWrite)?Lock|Semaphore|CountDownLatch)";

    private final Map<ReferenceType, Map<Value, String>> byClass = new HashMap<>();
    private final Map<Value, Optional<String>> byBlocker = new HashMap<>();

    /** Null if none has. */
    String of(Suspended waiter) {
        return byBlocker.computeIfAbsent(waiter.blocker, x -> find(waiter)).orElse(null);
    }

    private Optional<String> find(Suspended waiter) {
        List<Map<Value, String>> fields =
                waiter.places.stream()
                        .filter(x -> !Mirrors.isLibrary(x))
                        .map(Location::declaringType)
                        .distinct()
                        .map(x -> byClass.computeIfAbsent(x, StaticNames::fieldsOf))
                        .filter(x -> !x.isEmpty())
                        .collect(Collectors.toList());
        Optional<String> name = first(fields, waiter.blocker);
        // A thread that waits on a queue is parked on a condition inside it.
        boolean isInside = waiter.blocker.referenceType().name().endsWith("$ConditionObject");
        if (name.isPresent() || fields.isEmpty() || !isInside) return name;
        return first(fields, waiter.receiver(waiter.depthInTheJdk() - 1));
    }

    private static Optional<String> first(List<Map<Value, String>> fields, Value object) {
        return fields.stream().map(x -> x.get(object)).filter(Objects::nonNull).findFirst();
    }

    /** With those of the class around it. */
    private static Map<Value, String> fieldsOf(ReferenceType type) {
        Map<Value, String> names = new HashMap<>();
        List<ReferenceType> types = new ArrayList<>(List.of(type));
        types.addAll(type.virtualMachine().classesByName(type.name().replaceFirst("\\$.*", "")));
        for (ReferenceType each : types) {
            for (Field field : each.isPrepared() ? each.fields() : List.<Field>of()) {
                boolean isAnObject = field.signature().length() > 1;
                if (!field.isStatic() || field.isSynthetic() || !isAnObject) continue;
                Value value = each.getValue(field);
                if (value == null) continue;
                names.putIfAbsent(value, field.name());
                String kind = value.type().name();
                if (kind.startsWith(CONCURRENT) && kind.matches(WITH_A_SYNC))
                    names.putIfAbsent(Mirrors.field(value, "sync"), field.name());
            }
        }
        return names;
    }
}
