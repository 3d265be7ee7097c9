import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** What a name means in a frame, or with no frame among the loaded classes. */
final class Names {
    private final VirtualMachine vm;

    /** Null without a frame. */
    final Locals locals;

    Names(VirtualMachine vm, Locals locals) {
        this.vm = vm;
        this.locals = locals;
    }

    /** A `Place` or a class. Null if it is neither, and so perhaps a package. */
    Object find(String name) {
        Object found = locals == null ? null : inFrame(name);
        if (found == null) found = type(name);
        return found == null ? onlyStatic(name) : found;
    }

    /**
     * Of classes with the same name, the nearest to the frame, and the user's before a library's.
     */
    ReferenceType type(String name) {
        String simple = name.replaceFirst(".*[.$]", "");
        List<ReferenceType> types =
                vm.allClasses().stream()
                        .filter(x -> x.name().endsWith(simple) && Mirrors.isCalled(x.name(), name))
                        .filter(ReferenceType::isPrepared)
                        .sorted(
                                Comparator.comparing((ReferenceType x) -> distance(x, name))
                                        .thenComparing(this::isOfAnotherLoader))
                        .collect(Collectors.toList());
        if (types.isEmpty()) return null;
        ReferenceType best = types.get(0);
        for (ReferenceType other : types) {
            if (Mirrors.isLibrary(other) || other.name().equals(best.name())) continue;
            if (distance(other, name) == distance(best, name)) {
                String both = best.name() + " or " + other.name();
                throw RequestError.unreadable("`" + name + "` could be " + both);
            }
        }
        return best;
    }

    RequestError unknown(String name) {
        String what = "no name `" + name + "`";
        if (locals == null) return RequestError.unknown(what + " among the loaded classes");
        if (!Frames.hasNames(locals.location.method()))
            return RequestError.unknown(what + ": " + Frames.WITHOUT_G);
        return RequestError.unknown(what + " among the loaded classes or in this frame");
    }

    boolean isKotlin() {
        return locals != null && Kotlin.isIn(locals.location.declaringType());
    }

    /** The frame's class, and the loaded classes around it. */
    List<ReferenceType> enclosingTypes() {
        return locals == null ? List.of() : enclosing(locals.location.declaringType());
    }

    /** `this`, and the objects of the classes around it. */
    List<ObjectReference> enclosingObjects() {
        Place self = locals == null ? null : locals.find("this");
        Value first = self == null ? null : self.reader.get();
        if (!(first instanceof ObjectReference)) return List.of();
        return Stream.iterate((ObjectReference) first, Objects::nonNull, Names::outer)
                .collect(Collectors.toList());
    }

    static List<ReferenceType> enclosing(ReferenceType type) {
        List<ReferenceType> types = new ArrayList<>(List.of(type));
        for (String name = type.name(); name.lastIndexOf('$') > 0; ) {
            name = name.substring(0, name.lastIndexOf('$'));
            for (ReferenceType each : type.virtualMachine().classesByName(name)) {
                if (each.isPrepared() && Objects.equals(each.classLoader(), type.classLoader()))
                    types.add(each);
            }
        }
        return types;
    }

    /** The field in which an object of a local class or of a lambda keeps an outer variable. */
    static Field captured(ReferenceType type, String name) {
        Field field = type.fieldByName("val$" + name);
        return field == null ? type.fieldByName("$" + name) : field;
    }

    private int distance(ReferenceType type, String name) {
        String own = locals == null ? "" : locals.location.declaringType().name();
        if (!own.isEmpty() && type.name().startsWith(own.replaceFirst("\\$.*", "") + "$")) return 0;
        if (type.name().replace('$', '.').equals(name.replace('$', '.'))) return 1;
        if (type.name().equals(own.substring(0, own.lastIndexOf('.') + 1) + name)) return 1;
        if (type.name().equals("java.lang." + name)) return locals == null ? 4 : 2;
        if (!Mirrors.isLibrary(type)) return 3;
        return type.name().startsWith("java.") && !type.name().contains("$") ? 5 : 6;
    }

    private boolean isOfAnotherLoader(ReferenceType type) {
        return locals != null
                && !Objects.equals(
                        type.classLoader(), locals.location.declaringType().classLoader());
    }

    private Place inFrame(String name) {
        Place local = locals.find(name);
        if (local != null) return local;
        List<ReferenceType> types = enclosingTypes();
        for (ObjectReference self : enclosingObjects()) {
            ReferenceType actual = self.referenceType();
            // A subclass can have a field of the same name, which this code does not see.
            List<String> lineage = Mirrors.lineage(actual);
            String declared =
                    types.stream()
                            .map(ReferenceType::name)
                            .filter(lineage::contains)
                            .findFirst()
                            .orElse("");
            Field field = captured(actual, name);
            if (field == null) field = Mirrors.fieldAs(actual, declared, name);
            if (field != null) return Kotlin.unwrapped(Place.field(self, field));
        }
        for (ReferenceType type : types) {
            Field field = type.fieldByName(name);
            if (field != null && field.isStatic()) return Place.field(null, field);
        }
        return null;
    }

    private static ObjectReference outer(ObjectReference self) {
        return self.referenceType().fields().stream()
                .filter(x -> x.name().startsWith("this$"))
                .findFirst()
                .map(x -> (ObjectReference) self.getValue(x))
                .orElse(null);
    }

    private Place onlyStatic(String name) {
        List<Field> fields =
                vm.allClasses().stream()
                        .filter(x -> x instanceof ClassType && !Mirrors.isLibrary(x))
                        .filter(ReferenceType::isPrepared)
                        .flatMap(x -> x.fields().stream())
                        .filter(x -> x.isStatic() && x.name().equals(name))
                        .limit(2)
                        .collect(Collectors.toList());
        if (fields.size() > 1)
            throw RequestError.unreadable(
                    "`" + name + "` could be " + fields.get(0) + " or " + fields.get(1));
        return fields.isEmpty() ? null : Place.field(null, fields.get(0));
    }
}
