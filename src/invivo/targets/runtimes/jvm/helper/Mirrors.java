import com.sun.jdi.*;

import java.util.*;

/** Small readings of the target's objects, all from their fields. No method of theirs is called. */
final class Mirrors {
    /** The packages that are not the user's, as the server gives them. */
    static List<String> libraries = List.of();

    private static final Set<String> BOXES =
            Set.of("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double");

    static boolean isLibrary(ReferenceType type) {
        return libraries.stream().anyMatch(type.name()::startsWith);
    }

    static boolean isLibrary(Location place) {
        return isLibrary(place.declaringType())
                || place.declaringType().name().contains("$$Lambda");
    }

    static boolean hasOwnCode(Method method) {
        return !method.isAbstract() && !method.isNative() && !method.isBridge();
    }

    /** The JDK's own field of that name, even if a subclass has another. */
    static Value field(Value owner, String name) {
        ObjectReference object = (ObjectReference) owner;
        Field found = null;
        for (Field each : object.referenceType().allFields()) {
            if (each.name().equals(name)) found = each;
        }
        return found == null ? null : object.getValue(found);
    }

    static int intField(Value owner, String name) {
        return ((PrimitiveValue) field(owner, name)).intValue();
    }

    static String text(Value string) {
        return string == null ? "" : ((StringReference) string).value();
    }

    static List<String> lineage(ReferenceType type) {
        List<String> names = new ArrayList<>(List.of(type.name()));
        while (type instanceof ClassType && (type = ((ClassType) type).superclass()) != null)
            names.add(type.name());
        return names;
    }

    static boolean isA(Object value, String className) {
        return value instanceof ObjectReference
                && lineage(((ObjectReference) value).referenceType()).contains(className);
    }

    static boolean isCalled(String className, String wanted) {
        return ("." + className.replace('$', '.')).endsWith("." + wanted.replace('$', '.'));
    }

    static String shortName(String className) {
        String name = className.replaceFirst("\\$\\$Lambda.*", "\\$\\$Lambda");
        return name.substring(name.lastIndexOf('.') + 1).replaceAll("\\$(?=[A-Z])(?<!\\$\\$)", ".");
    }

    /** A primitive, a box or a string as one of this JVM's own. Anything else stays as it is. */
    static Object plain(Object item) {
        if (item instanceof StringReference) return text((Value) item);
        if (item instanceof ObjectReference && isBox((ObjectReference) item))
            return plain(field((Value) item, "value"));
        if (item instanceof BooleanValue) return ((BooleanValue) item).value();
        if (item instanceof CharValue) return ((CharValue) item).value();
        if (item instanceof FloatValue) return ((FloatValue) item).value();
        if (item instanceof DoubleValue) return ((DoubleValue) item).value();
        if (item instanceof LongValue) return ((LongValue) item).value();
        return item instanceof PrimitiveValue ? (Object) ((PrimitiveValue) item).intValue() : item;
    }

    static boolean isBox(ObjectReference object) {
        String name = object.referenceType().name();
        return name.startsWith("java.lang.")
                && BOXES.contains(name.substring("java.lang.".length()));
    }
}
